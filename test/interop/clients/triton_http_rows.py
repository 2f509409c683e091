"""Sends each row as a request of its own, all at once, with tritonclient's defaults: binary tensors both ways."""

import json
import sys

import gevent
import numpy as np
import tritonclient.http as triton

job = json.loads(sys.argv[1])
client = triton.InferenceServerClient(job["address"], concurrency=len(job["rows"]))
outputs = [triton.InferRequestedOutput(name) for name in ("predict", "predict_proba")]


def inputs(rows):
    return [triton.InferInput("X", [len(rows), 4], "FP64").set_data_from_numpy(np.array(rows))]


def is_binary(result):
    return all("binary_data_size" in output["parameters"] for output in result.get_response()["outputs"])


# async_infer sleeps 10 ms after each call, so the calls are spawned with gevent instead.
calls = [gevent.spawn(client.infer, "forest", inputs([row]), outputs=outputs) for row in job["rows"]]
results = [call.get() for call in calls]
whole = client.infer(
    "forest", inputs(job["rows"]), request_compression_algorithm="gzip", response_compression_algorithm="deflate"
)
report = {
    "ready": [client.is_server_live(), client.is_server_ready(), client.is_model_ready("forest")],
    "binary": all(map(is_binary, [*results, whole])),
    "predict": [result.as_numpy("predict").item() for result in results],
    "predict_proba": [result.as_numpy("predict_proba")[0].tolist() for result in results],
    "compressed": whole.as_numpy("predict").ravel().tolist(),
}
print(json.dumps(report))
