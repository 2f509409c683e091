apiVersion: v2
name: tensorgate
description: A reverse proxy for model servers, with protocol bridging and adaptive batching
type: application
version: 0.1.0
appVersion: "0.1.0"
