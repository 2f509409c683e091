"""Exports the forest, and a tree of one split as a worse model, without ZipMap so that every server can run them."""

from pathlib import Path

from iris import ROWS, SPECIES, predictions, train_forest, write_expected
from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import FloatTensorType
from sklearn.tree import DecisionTreeClassifier

forest = train_forest()
stump = DecisionTreeClassifier(max_depth=1, random_state=0).fit(ROWS, SPECIES)
for name, classifier in {"forest": forest, "stump": stump}.items():
    model = convert_sklearn(classifier, name, [("X", FloatTensorType([None, 4]))], options={"zipmap": False})
    Path(f"{name}.onnx").write_bytes(model.SerializeToString())
write_expected(rows=ROWS, forest=predictions(forest))
