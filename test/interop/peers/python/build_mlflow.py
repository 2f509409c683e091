"""Saves the MLflow models, under 1.x as well as under the current release."""

from pathlib import Path

import cloudpickle
import mirror
import mlflow.pyfunc
import mlflow.sklearn
import numpy as np
import pandas as pd
from iris import ROWS, predictions, train_forest, write_expected
from mlflow import types
from mlflow.models import ModelSignature
from mlflow.types import ColSpec, Schema, TensorSpec


class Table(mlflow.pyfunc.PythonModel):
    """Scores each row by a formula simple enough for a test to repeat."""

    def predict(self, context, model_input, params=None):
        if (model_input["age"] < 0).any():
            raise ValueError("age must not be negative")
        scale = (params or {}).get("scale", 1.0)
        score = (model_input["age"] + model_input["income"]) * scale
        return pd.DataFrame({"score": score, "city": model_input["city"].str.upper()})


class Dtypes(mlflow.pyfunc.PythonModel):
    """Answers each row with the container and the dtypes that the model was handed."""

    def predict(self, context, model_input):
        columns = model_input if isinstance(model_input, (pd.DataFrame, dict)) else {"": model_input}
        arrays = {str(name): np.atleast_1d(values) for name, values in columns.items()}
        dtypes = {name: "str" if array.dtype.kind == "U" else array.dtype.name for name, array in arrays.items()}
        rows = len(next(iter(arrays.values())))
        return [{"container": type(model_input).__name__, "dtypes": dtypes}] * rows


class Mirror(mlflow.pyfunc.PythonModel):
    def predict(self, context, model_input):
        return mirror.mirror(model_input)


def mirror_signature():
    columns = [ColSpec("long", "a"), ColSpec("double", "b"), ColSpec("string", "c")]
    if not mlflow.__version__.startswith("1."):
        kinds = {"d": "datetime", "e": types.schema.Array(types.DataType.string), "f": "boolean"}
        columns += [ColSpec(kind, name, required=False) for name, kind in kinds.items()]
    return ModelSignature(Schema(columns))


def table_signature():
    inputs = Schema([ColSpec("long", "age"), ColSpec("double", "income"), ColSpec("string", "city")])
    outputs = Schema([ColSpec("double", "score"), ColSpec("string", "city")])
    if mlflow.__version__.startswith("1."):
        return ModelSignature(inputs, outputs)
    return ModelSignature(inputs, outputs, types.ParamSchema([types.ParamSpec("scale", "double", 1.0)]))


def save_models(root, forest):
    # Without pip_requirements, MLflow loads each model in a subprocess to infer them.
    common = {"pip_requirements": [f"cloudpickle=={cloudpickle.__version__}"]}
    signature = ModelSignature(
        Schema([TensorSpec(np.dtype("float64"), (-1, 4))]),
        Schema([TensorSpec(np.dtype("int64"), (-1,))]),
    )
    mlflow.sklearn.save_model(
        forest, str(root / "forest"), signature=signature, serialization_format="cloudpickle", **common
    )
    mlflow.pyfunc.save_model(str(root / "table"), python_model=Table(), signature=table_signature(), **common)
    mlflow.pyfunc.save_model(str(root / "dtypes"), python_model=Dtypes(), **common)
    mlflow.pyfunc.save_model(str(root / "mirror"), python_model=Mirror(), **common)
    mlflow.pyfunc.save_model(str(root / "typed-mirror"), python_model=Mirror(), signature=mirror_signature(), **common)


if __name__ == "__main__":
    forest = train_forest()
    save_models(Path(), forest)
    write_expected(rows=ROWS, forest=predictions(forest))
