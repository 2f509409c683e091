import {
  failing,
  inferRequest,
  inferTensors,
  openGrpcServer,
  predictRequest,
  predictTensors,
  status,
  tfGrpcHandlers,
  v2GrpcHandlers,
} from '../support/grpc.js';
import { nest, shapeOf } from './columns.js';
import { recording } from './recorded.js';

const HTTP_STATUS = { [status.INVALID_ARGUMENT]: 400, [status.NOT_FOUND]: 404, [status.INTERNAL]: 502 };

/** gRPC has no null. A missing float is NaN, and any other missing value leaves its tensor short. */
function toTensors(specs, columns) {
  return specs.map(({ name, datatype }) => {
    const cells = columns[name].flat().map((cell) => cell ?? (datatype.startsWith('FP') ? Number.NaN : null));
    const data = cells.filter((cell) => cell !== null).map((cell) => (datatype === 'INT32' ? Number(cell) : cell));
    return { name, datatype, shape: shapeOf(columns[name]), data };
  });
}

function toColumns(tensors) {
  const cells = ({ datatype, data }) => (datatype === 'INT32' ? data.map(BigInt) : data);
  return Object.fromEntries(tensors.map((tensor) => [tensor.name, nest(cells(tensor), tensor.shape)]));
}

const client = (method, write, read) => ({
  async call({ grpc }, model, kase, columns) {
    const { code, details, reply } = await grpc.call(method, write(model, toTensors(kase.inputs, columns), kase));
    return code === status.OK
      ? { outputs: toColumns(read(reply)) }
      : { status: HTTP_STATUS[code] ?? code, message: details };
  },
});

/** Strings go in `tensor_content`, since a short `string_val` means that its last value repeats. */
function writePredict(name, tensors) {
  const request = predictRequest(tensors, { model_spec: { name } });
  for (const { name, data } of tensors.filter(({ datatype }) => datatype === 'BYTES')) {
    const cells = data.map((cell) => Buffer.from(cell));
    const tensor_content = Buffer.concat([Buffer.from(cells.map(({ length }) => length)), ...cells]);
    request.inputs[name] = { ...request.inputs[name], string_val: [], tensor_content };
  }
  return request;
}

export const GRPC_CLIENTS = {
  'v2-grpc': client(
    'ModelInfer',
    (model_name, tensors, { table }) =>
      inferRequest(tensors, { model_name, parameters: table ? { content_type: { string_param: 'pd' } } : {} }),
    (reply) =>
      inferTensors(reply).map((tensor, at) => {
        const isBase64 = reply.outputs[at].parameters.content_type?.string_param === 'base64';
        return isBase64 ? { ...tensor, data: tensor.data.map((text) => Buffer.from(`${text}`, 'base64')) } : tensor;
      }),
  ),
  'tfserving-grpc': client('Predict', writePredict, predictTensors),
};

/** Both servers hold every input to its declared name, datatype and rank. */
const strictly =
  (model) =>
  ({ inputs }) => {
    const describe = (list) => `${list.map(({ name, datatype, shape }) => [name, datatype, shape.slice(1)]).sort()}`;
    if (describe(inputs) !== describe(model.inputs)) throw failing(status.INVALID_ARGUMENT, describe(inputs));
    try {
      return { outputs: toTensors(model.outputs, model.predict(toColumns(inputs))) };
    } catch (error) {
      throw failing(status.INTERNAL, error.message);
    }
  };

const backend = (type, handlers, options = {}) => ({
  type,
  signature: 'always',
  async open(model) {
    const metadata = { inputs: model.inputs, outputs: model.outputs };
    const { url, close } = await openGrpcServer(handlers(strictly(model), { metadata, ...options }));
    return { settings: { type, url }, close };
  },
});

export const GRPC_BACKENDS = {
  'v2-grpc': backend('v2-grpc', v2GrpcHandlers, { server: recording('triton').json('server metadata') }),
  'tfserving-grpc': backend('tfserving-grpc', tfGrpcHandlers),
};
