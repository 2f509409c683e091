"""The last node of the TorchServe workflow."""

import json


def summarize(batch, context):
    if batch is None:  # TorchServe calls a function once with no data, to load it.
        return None
    lists = [json.loads(item["body"]) for item in batch]
    return [{"values": values, "sum": sum(values)} for values in lists]
