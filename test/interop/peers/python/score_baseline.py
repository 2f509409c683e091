"""The files, the model and the baselines of the benchmark of `score`, in the current folder."""

import sys

import numpy as np
import pandas as pd

COLUMNS = [f"f{at}" for at in range(26)]


def make(rows):
    import pyarrow as pa
    import pyarrow.parquet as pq
    from skl2onnx import convert_sklearn
    from skl2onnx.common.data_types import FloatTensorType
    from sklearn.ensemble import RandomForestClassifier

    values = np.random.default_rng(0).normal(size=(int(rows), len(COLUMNS))).round(5)
    forest = RandomForestClassifier(100, max_depth=8, random_state=0).fit(values[:5000], values[:5000, :5].sum(axis=1) > 0)
    graph = convert_sklearn(forest, "forest", [("X", FloatTensorType([None, len(COLUMNS)]))], options={"zipmap": False})
    with open("forest.onnx", "wb") as file:
        file.write(graph.SerializeToString())
    frame = pd.DataFrame(values, columns=COLUMNS)
    frame.insert(0, "id", np.arange(len(frame)))
    table = pa.Table.from_pandas(frame)
    frame.to_parquet("rows.parquet")
    text = frame.to_csv(index=False)
    with open("rows.csv", "w") as file:
        file.write(text)
    with pq.ParquetWriter("many.parquet", table.schema) as writer, open("many.csv", "w") as file:
        for turn in range(10):
            writer.write_table(table)
            file.write(text if turn == 0 else text[text.index("\n") + 1 :])
    frame.iloc[: len(frame) // 5, :5].to_csv("flowers.csv", index=False)


def read(path):
    return pd.read_csv(path) if path.endswith(".csv") else pd.read_parquet(path)


def local(source, target):
    import onnxruntime

    frame = read(source)
    labels, scores = onnxruntime.InferenceSession("forest.onnx").run(None, {"X": frame[COLUMNS].to_numpy(np.float32)})
    is_text = target.endswith(".csv")
    result = pd.DataFrame({"id": frame.id, "label": labels, "probabilities": scores.tolist() if is_text else list(scores)})
    result.to_csv(target, index=False) if is_text else result.to_parquet(target)


def post(source, target, url):
    import requests

    frame = read(source)
    rows = frame.iloc[:, 1:].to_numpy().tolist()
    session = requests.Session()
    replies = [session.post(f"{url}/invocations", json={"inputs": rows[at : at + 100]}) for at in range(0, len(rows), 100)]
    labels = [label for reply in replies for label in reply.json()["predictions"]]
    pd.DataFrame({"id": frame.id, "predictions": labels}).to_csv(target, index=False)


def same(ours, theirs):
    assert read(ours).iloc[:, :2].equals(read(theirs).iloc[:, :2]), "the labels differ"


{"make": make, "local": local, "post": post, "same": same}[sys.argv[1]](*sys.argv[2:])
