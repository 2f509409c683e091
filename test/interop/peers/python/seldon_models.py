"""Model classes for the Seldon microservice."""

from iris import train_forest
from mirror import mirror


class Forest:
    def __init__(self):
        self.forest = train_forest()

    def predict(self, X, names, meta=None):
        return self.forest.predict_proba(X)

    def class_names(self):
        return ["setosa", "versicolor", "virginica"]

    def tags(self):
        return {"model": "forest"}

    def send_feedback(self, features, names, reward, truth, routing=None):
        return [reward]

    def init_metadata(self):
        return {
            "name": "forest",
            "versions": ["1"],
            "platform": "sklearn",
            "inputs": [{"name": "X", "datatype": "FP64", "shape": [-1, 4]}],
            "outputs": [{"name": "probabilities", "datatype": "FP64", "shape": [-1, 3]}],
        }


class Echo:
    """Returns any payload as it came, and declares no metadata. Throws on the text "fail"."""

    def predict(self, X, names, meta=None):
        if isinstance(X, str) and X == "fail":
            raise ValueError("asked to fail")
        return X


class Mirror:
    def predict(self, X, names, meta=None):
        rows = mirror(X)
        return [f"{list(names)} {row}" for row in rows] if isinstance(rows, list) else rows
