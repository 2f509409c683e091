"""Calls the model `echo` with tritonclient's gRPC clients, in each of their ways."""

import asyncio
import json
import queue
import sys

import numpy as np
import tritonclient.grpc as grpc
import tritonclient.grpc.aio as aio
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

url = json.loads(sys.argv[1])["url"]
ARRAYS = {
    "bool": np.array([[True, False]]),
    "bytes": np.array([[b"\xff\x00", b""]], dtype=object),
    **{t: np.array([[np.finfo(t).min, np.finfo(t).tiny]], dtype=t) for t in ("float16", "float32", "float64")},
    **{
        t: np.array([[np.iinfo(t).min, np.iinfo(t).max]], dtype=t)
        for t in (f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64))
    },
}
INPUTS = [
    grpc.InferInput(name, array.shape, np_to_triton_dtype(array.dtype)).set_data_from_numpy(array)
    for name, array in ARRAYS.items()
]


def intact(result):
    """How many of the arrays came back as they were sent."""
    pairs = ((result.as_numpy(name), array) for name, array in ARRAYS.items())
    return sum(got.dtype == sent.dtype and got.tolist() == sent.tolist() for got, sent in pairs)


async def with_asyncio():
    async with aio.InferenceServerClient(url) as client:
        return intact(await client.infer("echo", INPUTS))


client = grpc.InferenceServerClient(url)
answers = queue.Queue()


def collect(result, error):
    answers.put(error.message() if error else [result.get_response().id, intact(result)])


report = {
    "ready": [client.is_server_live(), client.is_server_ready(), client.is_model_ready("echo")],
    "server": client.get_server_metadata().name,
    "models": [model.name for model in client.get_model_repository_index().models],
    "inputs": client.get_model_metadata("double", as_json=True)["inputs"],
    "config": client.get_model_config("double", as_json=True)["config"]["input"],
    "plain": intact(client.infer("echo", INPUTS)),
    "gzip": intact(client.infer("echo", INPUTS, compression_algorithm="gzip")),
    "asyncio": asyncio.run(with_asyncio()),
}

pending = client.async_infer("echo", INPUTS, collect, request_id="later")
report["callback"] = answers.get(timeout=60)

client.start_stream(collect)
for request_id, model in (("a", "echo"), ("b", "absent"), ("c", "echo")):
    client.async_stream_infer(model, INPUTS, request_id=request_id)
report["stream"] = [answers.get(timeout=60) for _ in range(3)]
client.stop_stream()

try:
    client.infer("absent", INPUTS)
except InferenceServerException as error:
    report["absent"] = error.status()

print(json.dumps(report))
