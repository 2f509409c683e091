"""The forest that every peer serves. As a script, writes its predictions to expected.json.

Data: Anderson's iris measurements (Fisher, 1936), as shipped with scikit-learn.
"""

import json
from pathlib import Path

from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier

ROWS, SPECIES = load_iris(return_X_y=True)


def train_forest():
    return RandomForestClassifier(n_estimators=100, random_state=0).fit(ROWS, SPECIES)


def predictions(classifier, rows=ROWS):
    return {"predict": classifier.predict(rows), "predict_proba": classifier.predict_proba(rows)}


def write_expected(**entries):
    Path("expected.json").write_text(json.dumps(entries, default=lambda array: array.tolist()))


if __name__ == "__main__":
    write_expected(rows=ROWS, forest=predictions(train_forest()))
