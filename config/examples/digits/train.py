"""Writes digit.onnx, and number.png from digits that it was not trained on.

    pip install scikit-learn skl2onnx pillow && python train.py

The data is the Optical Recognition of Handwritten Digits set (Alpaydin and Kaynak, 1998) that scikit-learn ships.
"""

from pathlib import Path

import numpy as np
from PIL import Image
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import FloatTensorType
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

HERE = Path(__file__).parent
digits = load_digits()
ink, labels = digits.images / 16, digits.target

# A crop may be a cell to one side of where the data has its digit.
shifted = np.concatenate([np.roll(ink[10:], shift, axis=2) for shift in (0, 0, -1, 1)])
model = LogisticRegression(max_iter=1000).fit(shifted.reshape(-1, 64), np.tile(labels[10:], 4))
graph = convert_sklearn(model, "digit", [("pixels", FloatTensorType([None, 64]))], options={"zipmap": False})
(HERE / "digit.onnx").write_bytes(graph.SerializeToString())

line = np.hstack([np.pad(ink[digit], 2) for digit in (4, 0, 7, 6)])
Image.fromarray(np.kron(255 * (1 - line), np.ones((4, 4))).astype(np.uint8)).save(HERE / "number.png")
