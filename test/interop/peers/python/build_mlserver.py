"""Saves a model for each MLServer runtime, and what its own library predicts."""

from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from build_mlflow import save_models
from iris import ROWS, SPECIES, predictions, train_forest, write_expected
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

forest = train_forest()
joblib.dump(forest, "forest.joblib")
save_models(Path("mlflow"), forest)

xgboost = XGBClassifier(n_estimators=20, n_jobs=1, random_state=0).fit(ROWS, SPECIES)
xgboost.save_model("xgboost.json")

lightgbm = LGBMClassifier(n_estimators=20, n_jobs=1, random_state=0, verbose=-1).fit(ROWS, SPECIES).booster_
lightgbm.save_model("lightgbm.bst")

random = np.random.default_rng(0)
people = pd.DataFrame(
    {
        "age": random.integers(18, 80, 64),
        "income": random.uniform(10, 90, 64).round(2),
        "city": random.choice(["Oslo", "Lima", "São Paulo", "東京"], 64),
    }
)
encode = make_column_transformer((StandardScaler(), ["age", "income"]), (OneHotEncoder(), ["city"]))
bought = (people["income"] + 30 * (people["city"] == "Oslo") > people["age"]).astype(int)
table = make_pipeline(encode, LogisticRegression()).fit(people, bought)
joblib.dump(table, "table.joblib")

write_expected(
    rows=ROWS,
    forest=predictions(forest),
    xgboost=predictions(xgboost),
    lightgbm={"predict": lightgbm.predict(ROWS)},
    table={"records": people.to_dict("records"), **predictions(table, people)},
)
