"""A TorchServe handler that doubles an array of numbers. Its explanation is each number's share of the total."""

import json

import numpy as np


def read_numbers(item):
    # An envelope hands over the instance itself; otherwise the item maps field names to values.
    value = item.get("data") or item.get("body") if isinstance(item, dict) else item
    return np.array(json.loads(value) if isinstance(value, (bytes, bytearray, str)) else value, dtype=float)


class Double:
    def initialize(self, context):
        pass

    def handle(self, batch, context):
        arrays = [read_numbers(item) for item in batch]
        if context.get_request_header(0, "explain") == "True":
            return [(array / array.sum()).tolist() for array in arrays]
        return [(array * 2).tolist() for array in arrays]
