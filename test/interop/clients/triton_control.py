"""Unloads and loads a model with tritonclient, and reads its statistics, over HTTP and gRPC."""

import json
import sys

import tritonclient.grpc
import tritonclient.http

given = json.loads(sys.argv[1])
results = {}
for name, module in {"http": tritonclient.http, "grpc": tritonclient.grpc}.items():
    client = module.InferenceServerClient(given[name])
    client.unload_model("flower")
    ready = [client.is_model_ready("flower")]
    client.load_model("flower")
    ready.append(client.is_model_ready("flower"))
    statistics = client.get_inference_statistics("flower", **({"as_json": True} if name == "grpc" else {}))
    results[name] = {"ready": ready, "requests": int(statistics["model_stats"][0]["inference_stats"]["success"]["count"])}
print(json.dumps(results))
