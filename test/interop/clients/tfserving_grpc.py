"""Calls the models `echo` and `double` through TF Serving's own stubs."""

import json
import sys

import grpc
import numpy as np
import tensorflow as tf
from tensorflow_serving.apis import get_model_metadata_pb2 as metadata
from tensorflow_serving.apis import get_model_status_pb2 as status
from tensorflow_serving.apis import model_service_pb2_grpc, predict_pb2, prediction_service_pb2_grpc

channel = grpc.insecure_channel(json.loads(sys.argv[1])["url"])
prediction = prediction_service_pb2_grpc.PredictionServiceStub(channel)
NUMBERS = ["bool", "float16", "float32", "float64"] + [f"{s}int{bits}" for s in ("", "u") for bits in (8, 16, 32, 64)]


def predict(model, inputs):
    return prediction.Predict(predict_pb2.PredictRequest(model_spec={"name": model}, inputs=inputs), timeout=60)


# TensorFlow puts one value in the typed field, and several in tensor_content.
arrays = {f"{t}-{len(values)}": np.array(values).astype(t) for t in NUMBERS for values in ([-3], [0, -3, 100])}
arrays["text"] = np.array([b"\xff", b""], dtype=object)
echoed = predict("echo", {name: tf.make_tensor_proto(array) for name, array in arrays.items()}).outputs
pairs = ((tf.make_ndarray(echoed[name]), array) for name, array in arrays.items())

signatures = metadata.SignatureDefMap()
question = metadata.GetModelMetadataRequest(model_spec={"name": "double"}, metadata_field=["signature_def"])
prediction.GetModelMetadata(question).metadata["signature_def"].Unpack(signatures)
x = signatures.signature_def["serving_default"].inputs["x"]

models = model_service_pb2_grpc.ModelServiceStub(channel)
[version] = models.GetModelStatus(status.GetModelStatusRequest(model_spec={"name": "double"})).model_version_status

report = {
    "intact": sum(got.dtype == sent.dtype and got.tolist() == sent.tolist() for got, sent in pairs),
    "short": list(predict("double", {"x": tf.make_tensor_proto(1.5, shape=[1, 3])}).outputs["y"].float_val),
    "x": [tf.as_dtype(x.dtype).name, [dim.size for dim in x.tensor_shape.dim]],
    "state": status.ModelVersionStatus.State.Name(version.state),
}
try:
    predict("absent", {})
except grpc.RpcError as error:
    report["absent"] = error.code().name
print(json.dumps(report))
