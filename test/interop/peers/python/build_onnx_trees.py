"""Exports scikit-learn, XGBoost and LightGBM models as their converters do by default."""

import numpy as np
import onnx
import onnxmltools
from lightgbm import LGBMClassifier, LGBMRegressor
from onnxmltools.convert.common.data_types import FloatTensorType
from skl2onnx import to_onnx
from sklearn.datasets import load_iris
from sklearn.ensemble import IsolationForest, RandomForestClassifier, RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor

X, y = load_iris(return_X_y=True)
X = X.astype(np.float32)
two = np.stack([y == 0, y == 2], axis=1).astype(int)
names = np.array(["setosa", "versicolor", "virginica"])[y]
small = {"n_estimators": 5, "random_state": 0}
typed = {"initial_types": [("X", FloatTensorType([None, 4]))]}

models = {
    "sklearn-pipeline": to_onnx(make_pipeline(StandardScaler(), LogisticRegression()).fit(X, names), X),
    "sklearn-two-targets": to_onnx(RandomForestClassifier(**small).fit(X, two), X, options={"zipmap": False}),
    "sklearn-two-values": to_onnx(RandomForestRegressor(**small).fit(X, two), X),
    "sklearn-outliers": to_onnx(IsolationForest(**small).fit(X), X, target_opset={"": 17, "ai.onnx.ml": 3}),
    "xgboost-classes": onnxmltools.convert_xgboost(XGBClassifier(**small).fit(X, y), **typed),
    "xgboost-values": onnxmltools.convert_xgboost(XGBRegressor(**small).fit(X, y), **typed),
    "lightgbm-classes": onnxmltools.convert_lightgbm(LGBMClassifier(**small, verbose=-1).fit(X, y), **typed),
    "lightgbm-values": onnxmltools.convert_lightgbm(LGBMRegressor(**small, verbose=-1).fit(X, y), **typed),
}
for name, model in models.items():
    onnx.save(model, f"{name}.onnx")
