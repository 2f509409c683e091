"""Calls the model `forest` with KServe's own REST client, over V1 and V2."""

import asyncio
import json
import sys

import httpx
import numpy as np
from kserve import InferenceRESTClient, InferInput, InferRequest, RESTConfig

job = json.loads(sys.argv[1])
rows = job["rows"]


async def health(client, url):
    return [await client.is_server_live(url), await client.is_model_ready(url, "forest")]


async def v1(url):
    client = InferenceRESTClient(RESTConfig(protocol="v1"))
    report = {"health": await health(client, url), "predict": await client.infer(url, {"instances": rows}, "forest")}
    if job["explain"]:
        report["explain"] = await client.explain(url, "forest", {"instances": rows})
    try:
        await client.infer(job["rootUrl"], {"instances": rows}, "missing")
    except httpx.HTTPStatusError as error:
        report["missing"] = error.response.status_code
    return report


async def v2(url):
    client = InferenceRESTClient(RESTConfig(protocol="v2"))
    report = {"health": [*await health(client, url), await client.is_server_ready(url)]}
    for form in ("json", "binary"):
        tensor = InferInput("X", [len(rows), 4], "FP64")
        tensor.set_data_from_numpy(np.array(rows), binary_data=form == "binary")
        parameters = {"binary_data_output": True} if form == "binary" else None
        request = InferRequest("forest", [tensor], request_id="r1", parameters=parameters)
        reply = await client.infer(url, request, "forest")
        report[form] = {"id": reply.id, "labels": reply.outputs[0].as_numpy().tolist()}
    return report


print(json.dumps({"v1": asyncio.run(v1(job["v1Url"])), "v2": asyncio.run(v2(job["rootUrl"]))}))
