"""Every Triton model, for its Python backend. The model's name picks the behaviour."""

import os

import numpy as np
import triton_python_backend_utils as triton
from mirror import mirror_tensors


def load_forest():
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(os.environ["FOREST_ONNX"], options)

    def forest(requests):
        # One run for the whole batch, so that Triton's dynamic batcher pays off.
        labels, probabilities = session.run(None, {"X": np.concatenate([inputs["X"] for inputs in requests])})
        cuts = np.cumsum([len(inputs["X"]) for inputs in requests])[:-1]
        parts = zip(np.split(labels[:, None], cuts), np.split(probabilities, cuts))
        return [{"label": label, "probabilities": scores} for label, scores in parts]

    return forest


def text(inputs):
    if b"fail" in inputs["text"].ravel().tolist():
        raise ValueError("asked to fail")
    return {"echo": inputs["text"]}


PER_REQUEST = {
    "double": lambda inputs: {"y": inputs["x"] * 2},
    "types": lambda inputs: {f"{name}_out": array for name, array in inputs.items()},
    "text": text,
    "mirror": lambda inputs: {"seen": mirror_tensors(dict(sorted(inputs.items())))},
    "total": lambda inputs: {"sum": inputs["x"].sum(keepdims=True)},
}


class TritonPythonModel:
    def initialize(self, args):
        name = args["model_name"]
        self.answer = load_forest() if name == "forest" else lambda requests: map(PER_REQUEST[name], requests)

    def execute(self, requests):
        inputs = [{tensor.name(): tensor.as_numpy() for tensor in request.inputs()} for request in requests]
        return [
            triton.InferenceResponse([triton.Tensor(name, array) for name, array in outputs.items()])
            for outputs in self.answer(inputs)
        ]
