"""Custom MLServer runtimes."""

import onnxruntime
from mirror import mirror_tensors
from mlserver import MLModel
from mlserver.codecs import Base64Codec, DatetimeCodec, NumpyCodec, StringCodec
from mlserver.types import InferenceResponse

CODECS = {codec.ContentType: codec for codec in (NumpyCodec, StringCodec, Base64Codec, DatetimeCodec)}


class Echo(MLModel):
    """Decodes each input by its content type and encodes it again. Throws on an input named `fail`."""

    async def predict(self, payload):
        outputs = []
        for tensor in payload.inputs:
            if tensor.name == "fail":
                raise ValueError("asked to fail")
            codec = CODECS[getattr(tensor.parameters, "content_type", None) or "np"]
            outputs.append(codec.encode_output(tensor.name, codec.decode_input(tensor), use_bytes=False))
        return InferenceResponse(model_name=self.name, outputs=outputs)


class Mirror(MLModel):
    """Reports each input as its codec decodes it."""

    async def predict(self, payload):
        tensors = {tensor.name: self.decode(tensor, default_codec=NumpyCodec) for tensor in payload.inputs}
        rows = mirror_tensors(tensors).ravel().tolist()
        return InferenceResponse(model_name=self.name, outputs=[StringCodec.encode_output("seen", rows, use_bytes=False)])


class Onnx(MLModel):
    """Serves the ONNX file at the model's `uri`, on one thread."""

    async def load(self):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(self.settings.parameters.uri, options)
        self.output_names = [output.name for output in self.session.get_outputs()]
        return True

    async def predict(self, payload):
        names = [output.name for output in payload.outputs or []] or self.output_names
        arrays = self.session.run(names, {tensor.name: NumpyCodec.decode_input(tensor) for tensor in payload.inputs})
        outputs = [NumpyCodec.encode_output(name, array) for name, array in zip(names, arrays)]
        return InferenceResponse(model_name=self.name, outputs=outputs)
