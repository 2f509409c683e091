# The demo with Prometheus beside it: docker compose -f deploy/compose.yaml up
# To serve your own models, mount their directory over /app/config. A changed file is reloaded.
name: tensorgate

services:
  gateway:
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    ports: ["127.0.0.1:8080:8080"]
    volumes: ["../config:/app/config:ro"]
    read_only: true
    stop_grace_period: 35s
    healthcheck:
      test:
        ["CMD", "node", "-e", "fetch('http://127.0.0.1:8080/v2/health/ready').then((r) => process.exit(r.ok ? 0 : 1))"]
      interval: 10s

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro"]
    depends_on: [gateway]
