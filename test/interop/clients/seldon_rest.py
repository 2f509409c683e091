"""Calls each target with Seldon's own client, which refuses a reply that is not strictly a SeldonMessage."""

import json
import sys

import numpy as np
from seldon_core.seldon_client import SeldonClient
from seldon_core.utils import get_data_from_proto

job = json.loads(sys.argv[1])
rows = np.array(job["rows"])


def values(reply):
    assert reply.success, reply.msg
    return get_data_from_proto(reply.response).tolist()


def call(address, model, feedback):
    client = SeldonClient(
        gateway_endpoint=address,
        microservice_endpoint=f"{address}/seldon/{model}",
        namespace="default",
        deployment_name=model,
        client_return_type="proto",
    )
    report = {}
    for form in ("ndarray", "tensor", "tftensor"):
        report[f"ingress {form}"] = values(client.predict(data=rows, payload_type=form))
        report[f"microservice {form}"] = values(client.microservice(data=rows, payload_type=form, method="predict"))
    if feedback:
        seen = client.predict(data=rows)
        report["feedback"] = values(client.microservice_feedback(seen.request, seen.response, reward=0.5))
    return report


print(json.dumps({model: call(job["address"], model, model == job["feedback"]) for model in job["models"]}))
