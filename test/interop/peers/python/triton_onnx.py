"""Runs the model.onnx beside it in Triton's Python backend, once for a whole batch."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import triton_python_backend_utils as triton


class TritonPythonModel:
    def initialize(self, args):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(Path(__file__).with_name("model.onnx"), options)
        self.names = [output["name"] for output in json.loads(args["model_config"])["output"]]

    def execute(self, requests):
        arrays = [request.inputs()[0].as_numpy() for request in requests]
        outputs = self.session.run(self.names, {requests[0].inputs()[0].name(): np.concatenate(arrays)})
        cuts = np.cumsum([len(array) for array in arrays])[:-1]
        parts = zip(*(np.split(output, cuts) for output in outputs))
        return [triton.InferenceResponse([triton.Tensor(*pair) for pair in zip(self.names, part)]) for part in parts]
