"""A SageMaker handler service. The toolkit decodes and encodes, and the model reports what it was given."""

from mirror import mirror
from sagemaker_inference import decoder, encoder
from sagemaker_inference.default_handler_service import DefaultHandlerService
from sagemaker_inference.default_inference_handler import DefaultInferenceHandler
from sagemaker_inference.transformer import Transformer


class Mirror(DefaultInferenceHandler):
    def default_model_fn(self, model_dir):
        return mirror

    def default_input_fn(self, input_data, content_type):
        return decoder.decode(input_data, content_type)

    def default_predict_fn(self, data, model):
        return model(data)

    def default_output_fn(self, prediction, accept):
        return encoder.encode(prediction, accept)


SERVICE = DefaultHandlerService(Transformer(default_inference_handler=Mirror()))


def handle(data, context):
    # The server calls this once with no data, to load the model.
    return SERVICE.initialize(context) if data is None else SERVICE.handle(data, context)
