import { once } from 'node:events';
import { join } from 'node:path';
import { Client, credentials, Metadata, Server, ServerCredentials, status } from '@grpc/grpc-js';
import { loadSync } from '@grpc/proto-loader';
import { protoPath as HEALTH_PROTO } from 'grpc-health-check';
import { expect, onTestFinished } from 'vitest';
import { ROOT, startGateway } from './gateway.js';

// Clients and fakes that share none of the gateway's own message code. Messages are plain objects under the
// .proto files' field names, with enums as names and 64-bit integers as strings. Unset fields have their defaults.

export { status };

/** `expect.poll`, with the patience that a busy machine needs. */
export const eventually = (read) => expect.poll(read, { timeout: 20_000 });

const PROTOS = loadSync(
  [join(ROOT, 'proto/inference.proto'), join(ROOT, 'proto/tensorflow_serving.proto'), HEALTH_PROTO],
  {
    keepCase: true,
    longs: String,
    enums: String,
    defaults: true,
  },
);

/** Every method by its own name, which no two services share. */
export const METHODS = Object.assign(
  {},
  PROTOS['inference.GRPCInferenceService'],
  PROTOS['tensorflow.serving.PredictionService'],
  PROTOS['tensorflow.serving.ModelService'],
  PROTOS['grpc.health.v1.Health'],
);
export const SIGNATURE_DEF_MAP = PROTOS['tensorflow.serving.SignatureDefMap'];

function metadataOf(headers = {}) {
  const metadata = new Metadata();
  for (const [name, value] of Object.entries(headers)) metadata.set(name, value);
  return metadata;
}

/** Calls one port on loopback. `tls` is `{ ca, key?, cert? }`. The caller closes it. */
export function grpcClient(port, { tls = undefined, options = {} } = {}) {
  const pem = (text) => text && Buffer.from(text);
  const secrets = tls ? credentials.createSsl(pem(tls.ca), pem(tls.key), pem(tls.cert)) : credentials.createInsecure();
  const client = new Client(`127.0.0.1:${port}`, secrets, {
    'grpc.max_receive_message_length': -1,
    'grpc.use_local_subchannel_pool': 1,
    'grpc.enable_http_proxy': 0,
    ...(tls && { 'grpc.ssl_target_name_override': 'localhost' }),
    ...options,
  });
  const partsOf = (method) => {
    const { path, requestSerialize, responseDeserialize } = METHODS[method] ?? method;
    return [path, (message) => (Buffer.isBuffer(message) ? message : requestSerialize(message)), responseDeserialize];
  };
  const optionsOf = (timeoutMs) => ({ deadline: Date.now() + (timeoutMs ?? Infinity) });

  return {
    /**
     * Resolves to `{ code, details, headers, reply }` whatever the status; `headers` has the trailers too.
     * A Buffer goes as it is. The promise has a `cancel()`.
     */
    call(method, request = {}, { headers = {}, timeoutMs = undefined } = {}) {
      let reply = null;
      let initial = {};
      const call = client.makeUnaryRequest(
        ...partsOf(method),
        request,
        metadataOf(headers),
        optionsOf(timeoutMs),
        (_, value) => {
          reply = value;
        },
      );
      call.on('metadata', (metadata) => {
        initial = metadata.getMap();
      });
      const answer = once(call, 'status').then(([{ code, details, metadata }]) => ({
        code,
        details,
        headers: { ...initial, ...metadata.getMap() },
        reply,
      }));
      return Object.assign(answer, { cancel: () => call.cancel() });
    },

    /** Opens a stream. `replies` grows as they come, and `done` resolves to the status after the last of them. */
    stream(method, { headers = {}, timeoutMs = undefined } = {}) {
      const call = client.makeBidiStreamRequest(...partsOf(method), metadataOf(headers), optionsOf(timeoutMs));
      const replies = [];
      call.on('data', (reply) => replies.push(reply)).on('error', () => undefined);
      const done = new Promise((resolve) => call.on('status', (outcome) => setImmediate(resolve, outcome)));
      return Object.assign(call, { replies, done });
    },

    close: () => client.close(),
  };
}

/** The same, closed when the current test ends. */
export function connect(port, options = {}) {
  const client = grpcClient(port, options);
  onTestFinished(client.close);
  return client;
}

/** A gateway with a gRPC port and one model, `m`, on one backend. Its `grpc` is a client of that port. */
export async function startGrpcModel(backend, model = {}, rest = {}) {
  const config = {
    backends: { b: backend },
    models: { m: { backend: 'b', ...model } },
    ...rest,
    server: { grpcPort: 0, ...rest.server },
  };
  const gateway = await startGateway(config);
  return { ...gateway, config, grpc: connect(gateway.grpcPort) };
}

/** What a fake's handler throws in order to answer with a status. */
export const failing = (code, details = 'no') => Object.assign(new Error(details), { code, details });

/**
 * A scriptable gRPC server on loopback. `handlers` has a function `(request, call) => reply` for each unary method,
 * by name. A Buffer is sent as it is, and a promise that never settles is a stall. `tls` is `{ cert, key, ca? }`,
 * where `ca` demands client certificates. The caller closes it.
 */
export async function openGrpcServer(handlers, { port = 0, tls = undefined, options = {} } = {}) {
  const server = new Server({ 'grpc.max_receive_message_length': -1, ...options });
  const calls = [];
  for (const [method, handle] of Object.entries(handlers)) {
    const { responseSerialize } = METHODS[method];
    const definition = {
      ...METHODS[method],
      responseSerialize: (message) => (Buffer.isBuffer(message) ? message : responseSerialize(message)),
    };
    const handler = async (call, done) => {
      const seen = {
        method,
        request: call.request,
        headers: call.metadata.getMap(),
        peer: call.getPeer(),
        call,
        abandoned: false,
      };
      const abandon = () => Object.assign(seen, { abandoned: true });
      calls.push(seen);
      call.on('cancelled', abandon);
      try {
        done(null, await handle(call.request, call));
      } catch (error) {
        done(error);
      }
      call.off('cancelled', abandon);
    };
    server.addService({ method: definition }, { method: handler });
  }
  const secrets = tls
    ? ServerCredentials.createSsl(
        tls.ca ? Buffer.from(tls.ca) : null,
        [{ cert_chain: Buffer.from(tls.cert), private_key: Buffer.from(tls.key) }],
        Boolean(tls.ca),
      )
    : ServerCredentials.createInsecure();
  const bound = await new Promise((resolve, reject) => {
    server.bindAsync(`127.0.0.1:${port}`, secrets, (error, own) => (error ? reject(error) : resolve(own)));
  });
  return {
    url: `${tls ? 'grpcs' : 'grpc'}://127.0.0.1:${bound}`,
    port: bound,
    calls,
    /** The inference calls, without metadata and health requests. */
    inferences: () => calls.filter(({ method }) => method === 'ModelInfer' || method === 'Predict'),
    close: () => server.forceShutdown(),
  };
}

/** The same, closed when the current test ends. */
export async function startGrpcServer(handlers, options = {}) {
  const server = await openGrpcServer(handlers, options);
  onTestFinished(server.close);
  return server;
}

// From here on a tensor is `{ name, datatype, shape, data }` with flat data, as in V2's JSON. 64-bit integers are
// read as bigints, BYTES as Buffers, and FP16 and BF16 are bit patterns both ways.

const TYPES = {
  BOOL: [Uint8Array, 'bool_contents', 'DT_BOOL', 'bool_val'],
  UINT8: [Uint8Array, 'uint_contents', 'DT_UINT8', 'int_val'],
  UINT16: [Uint16Array, 'uint_contents', 'DT_UINT16', 'int_val'],
  UINT32: [Uint32Array, 'uint_contents', 'DT_UINT32', 'uint32_val'],
  UINT64: [BigUint64Array, 'uint64_contents', 'DT_UINT64', 'uint64_val'],
  INT8: [Int8Array, 'int_contents', 'DT_INT8', 'int_val'],
  INT16: [Int16Array, 'int_contents', 'DT_INT16', 'int_val'],
  INT32: [Int32Array, 'int_contents', 'DT_INT32', 'int_val'],
  INT64: [BigInt64Array, 'int64_contents', 'DT_INT64', 'int64_val'],
  FP16: [Uint16Array, undefined, 'DT_HALF', 'half_val'],
  BF16: [Uint16Array, undefined, 'DT_BFLOAT16', 'half_val'],
  FP32: [Float32Array, 'fp32_contents', 'DT_FLOAT', 'float_val'],
  FP64: [Float64Array, 'fp64_contents', 'DT_DOUBLE', 'double_val'],
  BYTES: [undefined, 'bytes_contents', 'DT_STRING', 'string_val'],
};

function valuesOf(datatype, list) {
  const convert = datatype.endsWith('INT64') ? BigInt : { BOOL: Boolean, BYTES: Buffer.from }[datatype];
  return Array.from(list, (value) => (convert ? convert(value) : value));
}

const listOf = ({ datatype, data }) => (datatype.endsWith('INT64') ? data.map(String) : valuesOf(datatype, data));

/** A tensor in V2's raw encoding. */
export function rawBytes({ datatype, data }) {
  const values = valuesOf(datatype, data);
  if (datatype !== 'BYTES') return Buffer.from(TYPES[datatype][0].from(values).buffer);
  return Buffer.concat(values.flatMap((value) => [Buffer.from(Uint32Array.of(value.length).buffer), value]));
}

export function rawValues(datatype, bytes) {
  if (datatype !== 'BYTES') return valuesOf(datatype, new TYPES[datatype][0](new Uint8Array(bytes).buffer));
  const values = [];
  for (let at = 0; at < bytes.length; at += 4 + values.at(-1).length) {
    values.push(bytes.subarray(at + 4, at + 4 + bytes.readUInt32LE(at)));
  }
  return values;
}

function v2Tensors(tensors, raw) {
  const entries = tensors.map(({ data, ...rest }) =>
    raw ? rest : { ...rest, contents: { [TYPES[rest.datatype][1]]: listOf({ ...rest, data }) } },
  );
  return [entries, raw ? tensors.map(rawBytes) : []];
}

/** A ModelInferRequest for the model `m`. */
export function inferRequest(tensors, { raw = true, ...rest } = {}) {
  const [inputs, raw_input_contents] = v2Tensors(tensors, raw);
  return { model_name: 'm', inputs, raw_input_contents, ...rest };
}

export function inferReply(tensors, { raw = true, ...rest } = {}) {
  const [outputs, raw_output_contents] = v2Tensors(tensors, raw);
  return { model_name: 'm', outputs, raw_output_contents, ...rest };
}

/** The tensors of a ModelInferRequest or a ModelInferResponse, raw or typed. */
export function inferTensors(message) {
  const raw = message.raw_input_contents ?? message.raw_output_contents;
  return (message.inputs ?? message.outputs).map(({ name, datatype, shape, contents }, at) => ({
    name,
    datatype,
    shape: shape.map(Number),
    data: raw.length > 0 ? rawValues(datatype, raw[at]) : valuesOf(datatype, contents[TYPES[datatype][1]]),
  }));
}

const shapeProto = (shape) => ({ dim: shape.map((size) => ({ size })) });

/** A map of TensorProtos. `raw` puts numbers in `tensor_content`. */
export function tensorProtos(tensors, { raw = false } = {}) {
  return Object.fromEntries(
    tensors.map((tensor) => {
      const [storage, , dtype, field] = TYPES[tensor.datatype];
      const values = raw && storage ? { tensor_content: rawBytes(tensor) } : { [field]: listOf(tensor) };
      return [tensor.name, { dtype, tensor_shape: shapeProto(tensor.shape), ...values }];
    }),
  );
}

/** A PredictRequest for the model `m`. */
export function predictRequest(tensors, { raw = true, ...rest } = {}) {
  return { model_spec: { name: 'm' }, inputs: tensorProtos(tensors, { raw }), ...rest };
}

/** The tensors of a PredictRequest or a PredictResponse, in either encoding. */
export function predictTensors(message) {
  return Object.entries(message.inputs ?? message.outputs).map(([name, proto]) => {
    const [datatype, [, , , field]] = Object.entries(TYPES).find(([, type]) => type[2] === proto.dtype);
    const content = proto.tensor_content;
    const data = content.length > 0 ? rawValues(datatype, content) : valuesOf(datatype, proto[field]);
    return { name, datatype, shape: proto.tensor_shape.dim.map(({ size }) => Number(size)), data };
  });
}

/**
 * The handlers of an Open Inference server. `model` maps `{ inputs }` and the call to `{ outputs }`, as the models of
 * v2.ts do; any other key of its answer is a field of the reply.
 */
export function v2GrpcHandlers(
  model,
  { metadata = {}, config = undefined, server = { name: 'fake' }, raw = true } = {},
) {
  return {
    ServerReady: () => ({ ready: true }),
    ServerMetadata: () => server,
    ModelReady: () => ({ ready: true }),
    ModelMetadata: () => metadata,
    ...(config && { ModelConfig: () => ({ config }) }),
    async ModelInfer(request, call) {
      const { outputs, ...rest } = await model({ ...request, inputs: inferTensors(request) }, call);
      return inferReply(outputs, { raw, id: request.id, ...rest });
    },
  };
}

/** The same for TF Serving. `metadata` has V2's form: lists of `{ name, datatype, shape }`. */
export function tfGrpcHandlers(model, { metadata = undefined, raw = false } = {}) {
  const infos = (specs = []) =>
    Object.fromEntries(
      specs.map(({ name, datatype, shape }) => [name, { dtype: TYPES[datatype][2], tensor_shape: shapeProto(shape) }]),
    );
  const specOf = ({ model_spec }) => ({ name: model_spec.name, version: model_spec.version ?? { value: 1 } });
  return {
    GetModelStatus({ model_spec }) {
      if (!model_spec) throw failing(status.INVALID_ARGUMENT, 'Missing ModelSpec');
      return { model_version_status: [{ version: 1, state: 'AVAILABLE' }] };
    },
    GetModelMetadata(request) {
      if (!metadata) throw failing(status.UNIMPLEMENTED);
      const serving_default = { inputs: infos(metadata.inputs), outputs: infos(metadata.outputs) };
      const value = SIGNATURE_DEF_MAP.serialize({ signature_def: { serving_default } });
      return { model_spec: specOf(request), metadata: { signature_def: { value } } };
    },
    async Predict(request, call) {
      const { outputs } = await model({ ...request, inputs: predictTensors(request) }, call);
      return { model_spec: specOf(request), outputs: tensorProtos(outputs, { raw }) };
    },
  };
}

/** Fake backends that are closed when the current test ends. `backend` is the entry for a gateway's config. */
export async function startV2Grpc(model, options = {}) {
  const server = await startGrpcServer({ ...v2GrpcHandlers(model, options), ...options.handlers }, options);
  return { ...server, backend: { type: 'v2-grpc', url: server.url } };
}

export async function startTfGrpc(model, options = {}) {
  const server = await startGrpcServer({ ...tfGrpcHandlers(model, options), ...options.handlers }, options);
  return { ...server, backend: { type: 'tfserving-grpc', url: server.url } };
}

/** The edges of every datatype, in the order of their names. */
export const EDGES = Object.entries({
  BF16: [0x7f80, 0x8001],
  BOOL: [true, false],
  BYTES: [Buffer.from([0xff, 0x00]), Buffer.alloc(0)],
  FP16: [0xfbff, 0x0001],
  FP32: [Number.NaN, -0],
  FP64: [-Infinity, Number.MIN_VALUE],
  INT16: [-32768, 32767],
  INT32: [-(2 ** 31), 2 ** 31 - 1],
  INT64: [-(2n ** 63n), 2n ** 53n + 1n],
  INT8: [-128, 127],
  UINT16: [0, 65535],
  UINT32: [0, 2 ** 32 - 1],
  UINT64: [0n, 2n ** 64n - 1n],
  UINT8: [0, 255],
}).map(([datatype, data]) => ({ name: datatype, datatype, shape: [1, 2], data }));
