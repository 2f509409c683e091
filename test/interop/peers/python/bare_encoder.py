"""Texts per second for ONNX Runtime with no server, fed calls of like length that have at most 256 padded tokens."""

import json
import sys
import time

import numpy as np
import onnxruntime
from tokenizers import Tokenizer

folder, path = sys.argv[1:]
with open(path) as file:
    texts = json.load(file)
tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
tokenizer.no_padding()
tokenizer.enable_truncation(256)
calls = [[]]
for ids in sorted((each.ids for each in tokenizer.encode_batch(texts)), key=len):
    if calls[-1] and (len(calls[-1]) + 1) * len(ids) > 256:
        calls.append([])
    calls[-1].append(ids)
padded = [np.array([ids + [0] * (len(call[-1]) - len(ids)) for ids in call], dtype=np.int64) for call in calls]
feeds = [dict(input_ids=ids, attention_mask=(ids > 0).astype(np.int64), token_type_ids=0 * ids) for ids in padded]

session = onnxruntime.InferenceSession(f"{folder}/onnx/model.onnx")
for feed in feeds[::20]:
    session.run(None, feed)
start = time.perf_counter()
for feed in feeds:
    session.run(None, feed)
print(len(texts) / (time.perf_counter() - start))
