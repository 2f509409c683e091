"""Exports the forest to forest.onnx, without ZipMap so that every server can return its outputs."""

from pathlib import Path

from iris import ROWS, predictions, train_forest, write_expected
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import FloatTensorType

forest = train_forest()
model = convert_sklearn(forest, "forest", [("X", FloatTensorType([None, 4]))], options={"zipmap": False})
Path("forest.onnx").write_bytes(model.SerializeToString())
write_expected(rows=ROWS, forest=predictions(forest))
