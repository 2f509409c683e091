"""Writes topics.onnx, from the embeddings that a gateway's model `minilm` gives.

    pip install scikit-learn skl2onnx && python train.py http://127.0.0.1:8080

The messages are made up and model-labelled.
"""

import json
import sys
from pathlib import Path
from urllib.request import urlopen

from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import FloatTensorType
from sklearn.linear_model import LogisticRegression

MESSAGES = {
    "account": [
        "I cannot log in.",
        "How do I reset my password?",
        "Please change the email address on my profile.",
        "My account has been locked.",
        "The verification code never works.",
    ],
    "billing": [
        "Why is my invoice higher than usual?",
        "I would like a refund.",
        "My card was declined.",
        "There is a charge that I do not recognise.",
        "Can I pay once a year?",
    ],
    "delivery": [
        "Where is my parcel?",
        "The courier left the box at the wrong house.",
        "My order is a week late.",
        "Do you ship to Norway?",
        "The tracking page has not moved since Monday.",
    ],
}

topics, texts = zip(*((topic, text) for topic, own in MESSAGES.items() for text in own))
with urlopen(f"{sys.argv[1]}/v1/embeddings", json.dumps({"model": "minilm", "input": texts}).encode()) as reply:
    embeddings = [row["embedding"] for row in json.load(reply)["data"]]
model = LogisticRegression(C=20).fit(embeddings, topics)
graph = convert_sklearn(model, "topics", [("embedding", FloatTensorType([None, 384]))], options={"zipmap": False})
(Path(__file__).parent / "topics.onnx").write_bytes(graph.SerializeToString())
