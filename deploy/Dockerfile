# Build from the root of the checkout: docker build -f deploy/Dockerfile -t tensorgate .
# Debian, because ONNX Runtime needs glibc.
FROM node:24-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts
COPY tsconfig.json ./
COPY proto proto
COPY src src
COPY ui ui
RUN npm run build && npm prune --omit=dev --ignore-scripts
COPY config config

FROM node:24-bookworm-slim
ENV NODE_ENV=production
WORKDIR /app
COPY --from=build /app /app
# The image's `node` user, by number so that Kubernetes can verify that it is not root.
USER 1000:1000
EXPOSE 8080 8001
ENTRYPOINT ["node", "dist/cli/main.js"]
CMD ["serve", "--config", "config/gateway.yaml", "--host", "0.0.0.0"]
