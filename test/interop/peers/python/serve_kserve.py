"""Runs the KServe model server with three models."""

import kserve
import numpy as np
import uvicorn
from grpc.aio._server import Server as GrpcServer
from iris import train_forest
from kserve.errors import InferenceError
from kserve.utils.utils import get_predict_input, get_predict_response
from mirror import mirror


class Forest(kserve.Model):
    """Reads and answers with the helpers that KServe's own sklearn server uses."""

    def __init__(self):
        super().__init__("forest")
        self.forest = train_forest()
        self.ready = True

    def predict(self, payload, headers=None):
        try:
            return get_predict_response(payload, self.forest.predict(get_predict_input(payload)), self.name)
        except Exception as error:
            raise InferenceError(str(error)) from error

    async def explain(self, payload, headers=None):
        rows = np.array(payload["instances"])
        return {
            "predictions": self.forest.predict(rows).tolist(),
            "explanations": (rows * self.forest.feature_importances_).tolist(),
        }


class Echo(kserve.Model):
    """Returns V1 instances or V2 tensors as they came. Throws on the instance "fail"."""

    def __init__(self):
        super().__init__("echo")
        self.ready = True

    def predict(self, payload, headers=None):
        if not isinstance(payload, kserve.InferRequest):
            if "fail" in payload["instances"]:
                raise ValueError("asked to fail")
            return {"predictions": payload["instances"]}
        outputs = [
            kserve.InferOutput(tensor.name, tensor.shape, tensor.datatype, tensor.as_numpy())
            for tensor in payload.inputs
        ]
        return kserve.InferResponse(
            payload.id or "echo",
            self.name,
            outputs,
            use_binary_outputs=payload.use_binary_outputs,
            requested_outputs=payload.request_outputs,
        )


class Mirror(kserve.Model):
    """Reports the instances as KServe's own runtimes would be given them."""

    def __init__(self):
        super().__init__("mirror")
        self.ready = True

    def predict(self, payload, headers=None):
        given = get_predict_input(payload)
        # A frame of one-row frames has the index 0 in every row.
        return {"predictions": mirror(given.reset_index(drop=True) if hasattr(given, "columns") else given)}


def listen_on_loopback():
    """KServe listens on every interface and has no setting for the address."""
    configure, add_port = uvicorn.Config.__init__, GrpcServer.add_insecure_port
    uvicorn.Config.__init__ = lambda self, app, **options: configure(self, app, **{**options, "host": "127.0.0.1"})
    GrpcServer.add_insecure_port = lambda self, address: add_port(self, address.replace("[::]", "127.0.0.1"))


if __name__ == "__main__":
    listen_on_loopback()
    kserve.ModelServer().start([Forest(), Echo(), Mirror()])
