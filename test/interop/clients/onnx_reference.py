"""Prints seeded requests for an ONNX file, with what Python's runtime answers to each, whole and row by row."""

import json
import sys

import numpy as np
import onnxruntime

onnxruntime.set_default_logger_severity(4)
session = onnxruntime.InferenceSession(sys.argv[1])
[spec] = session.get_inputs()
random = np.random.default_rng(0)


def answer(rows):
    # The gateway gives a ZipMap's maps as a matrix.
    plain = lambda value: value.tolist() if isinstance(value, np.ndarray) else [list(row.values()) for row in value]
    return {output.name: plain(value) for output, value in zip(session.get_outputs(), session.run(None, {spec.name: rows}))}


cases = []
for _ in range(int(sys.argv[2])):
    count = random.choice([1, 1, 2, 2, 3, 4])
    if spec.type == "tensor(int64)":
        rows = random.integers(0, 8, (count, random.choice([1, 2, 3])))
    else:
        rows = (random.integers(0, 24, (count, 4)) / 4).astype(np.float32)
    cases.append({"rows": rows.tolist(), "whole": answer(rows), "alone": [answer(row[None]) for row in rows]})
print(json.dumps({"input": spec.name, "cases": cases}))
