"""A TorchServe handler that reports the fields it was given."""


def describe(value):
    if isinstance(value, (bytes, bytearray)):
        return {"type": "bytes", "hex": value.hex()}
    return {"type": type(value).__name__, "value": value}


class Describe:
    def initialize(self, context):
        pass

    def handle(self, batch, context):
        return [{name: describe(value) for name, value in item.items()} for item in batch]
