"""A TorchServe handler that reports each item as it was given."""


class Mirror:
    def initialize(self, context):
        pass

    def handle(self, batch, context):
        return [repr(item) for item in batch]
