"""Calls endpoints with boto3, and with the SageMaker SDK's Predictor and its serializers."""

import json
import sys

import boto3
import numpy as np
from botocore.config import Config
from botocore.exceptions import ClientError
from sagemaker import Session, deserializers, serializers
from sagemaker.predictor import Predictor

job = json.loads(sys.argv[1])
rows = job["rows"]


def runtime(key):
    return boto3.client(
        "sagemaker-runtime",
        endpoint_url=job["url"],
        aws_access_key_id=key,
        aws_secret_access_key="dummy",
        config=Config(retries={"total_max_attempts": 1}),
    )


def invoke(endpoint, body=json.dumps(rows), key=job["key"], **options):
    client = runtime(key)
    try:
        reply = client.invoke_endpoint(EndpointName=endpoint, Body=body, **options)
    except ClientError as error:
        return {
            "exception": type(error).__name__,
            "code": error.response["Error"]["Code"],
            "message": error.response["Error"]["Message"],
            "original": error.response.get("OriginalStatusCode"),
        }
    return {"type": reply["ContentType"], "body": reply["Body"].read().decode()}


SERIALIZERS = {
    "csv": serializers.CSVSerializer(),
    "json": serializers.JSONSerializer(),
    "jsonlines": serializers.JSONLinesSerializer(),
    "npy": serializers.NumpySerializer(),
}
DESERIALIZERS = {
    "csv": deserializers.CSVDeserializer(),
    "json": deserializers.JSONDeserializer(),
    "jsonlines": deserializers.JSONLinesDeserializer(),
    "npy": deserializers.NumpyDeserializer(allow_pickle=False),
}
control_plane = boto3.client("sagemaker", endpoint_url=job["url"])
session = Session(sagemaker_client=control_plane, sagemaker_runtime_client=runtime(job["key"]), sagemaker_config={})


def predict(serializer, deserializer):
    answer = Predictor("forest", session, serializer, deserializer).predict(rows)
    return np.array(answer).astype(int).ravel().tolist()


report = {
    "pairs": {f"{a} to {b}": predict(SERIALIZERS[a], DESERIALIZERS[b]) for a in SERIALIZERS for b in DESERIALIZERS},
    "no content type": invoke("forest"),
    "bad input": invoke("forest", "1,2,3", ContentType="text/csv"),
    "model throws": invoke("throws"),
    "overloaded": invoke("overloaded"),
    "unknown endpoint": invoke("missing"),
    "wrong key": invoke("forest", key="wrong"),
}
print(json.dumps(report))
