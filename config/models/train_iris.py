"""Trains the example model and writes iris.onnx beside this file.

    pip install scikit-learn skl2onnx && python train_iris.py

Input:   X FP32 [N, 4]: sepal length, sepal width, petal length, petal width, in cm.
Outputs: output_label INT64 [N] (0 setosa, 1 versicolor, 2 virginica) and output_probability,
         the ZipMap that skl2onnx exports by default.

Data: the iris measurements by Edgar Anderson, published in R. A. Fisher, "The use of multiple
measurements in taxonomic problems" (1936), as shipped with scikit-learn.
"""

from pathlib import Path

from skl2onnx import convert_sklearn
from skl2onnx.common.data_types import FloatTensorType
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression

features, species = load_iris(return_X_y=True)
classifier = LogisticRegression(max_iter=1000).fit(features, species)
model = convert_sklearn(classifier, "iris", [("X", FloatTensorType([None, 4]))])
Path(__file__).with_name("iris.onnx").write_bytes(model.SerializeToString())
print(f"training accuracy {classifier.score(features, species):.3f}")
