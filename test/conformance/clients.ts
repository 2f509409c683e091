import { fromNpz, toNpz } from './binary.js';
import { isNumeric } from './cases.js';
import { bare, fromItem, fromLists, fromRows, fromValue, nest, toLists, toRecords, toRows } from './columns.js';
import { GRPC_CLIENTS } from './grpc.js';
import { B64, isRecord, mapValues, parse, stringify, withoutB64 } from './json.js';
import { fromBase64 } from './model.js';
import { columnsOf, readV2, tensorsOf, writeV2 } from './v2.js';

const typedBody = (type, body) => ({ headers: { 'content-type': type }, body });
const json = (value, options = {}) => typedBody('application/json', stringify(value, options));
const isFile = ({ id }) => id === 'bytes';
const file = (columns) => typedBody('application/octet-stream', bare(columns)[0]);
const plainError = ({ error }) => error;
const exception = ({ code, type, message }) => code && type && message;
const mlflowError = ({ error_code, message }) => error_code && message;
const split = (columns) => ({ columns: Object.keys(columns), data: toLists(columns) });

/** A file comes back as the body itself, or as a base64 string in JSON. */
const fileReply = ({ headers, bytes, text }) =>
  fromItem(headers['content-type'] === 'application/json' ? parse(text) : bytes);

/**
 * A client of each HTTP protocol. `write` makes the body for some columns and `read` finds the reply's; `cell` then
 * reads each value as that client's user would. `error` finds the message in the protocol's own error shape.
 * `oneRow` says where a request holds a single item.
 */
export const HTTP_CLIENTS = {
  v2: {
    path: (model) => `/v2/models/${model}/infer`,
    // tritonclient sends tensors as binary, and MLServer's users send tables as JSON.
    write({ table, inputs }, columns) {
      const parameters = table ? { content_type: 'pd' } : { binary_data_output: true };
      const tensors = tensorsOf(inputs, columns).map((tensor) =>
        tensor.datatype === 'BYTES' ? { ...tensor, parameters: { content_type: 'str' } } : tensor,
      );
      return writeV2({ parameters }, 'inputs', tensors, !table);
    },
    read: (reply) =>
      columnsOf(
        readV2(reply, 'outputs').outputs.map(({ name, parameters, rows }) => ({
          name,
          rows:
            parameters?.content_type === 'base64' ? rows.flat().map((row) => Buffer.from(`${row}`, 'base64')) : rows,
        })),
      ),
    error: plainError,
  },

  tfserving: {
    path: (model) => `/tfserving/${model}/v1/models/${model}:predict`,
    write: (_, columns) => json({ instances: toRows(columns) }, B64),
    read: ({ text }) => fromRows(withoutB64(parse(text).predictions)),
    error: plainError,
  },

  'kserve-v1': {
    path: (model) => `/kserve-v1/${model}/v1/models/${model}:predict`,
    write: (_, columns) => json({ instances: toRows(columns) }, B64),
    read: ({ text }) => fromRows(withoutB64(parse(text, { finite: true }).predictions)),
    error: plainError,
  },

  seldon: {
    path: (model) => `/seldon/${model}/api/v1.0/predictions`,
    oneRow: (kase) => isFile(kase) || kase.id === 'named-inputs',
    write(kase, columns) {
      if (isFile(kase)) return json({ binData: bare(columns)[0] });
      if (kase.table) return json({ data: { names: Object.keys(columns), ndarray: toLists(columns) } });
      return json(kase.inputs.length > 1 ? { jsonData: toRecords(columns)[0] } : { data: { ndarray: bare(columns) } });
    },
    read({ text }, kase) {
      const { data, binData, jsonData, meta } = parse(text);
      if (!isRecord(meta)) throw new Error('a reply always has meta');
      if (binData !== undefined) return fromItem(binData);
      if (jsonData !== undefined) return fromItem(jsonData);
      const rows = data.ndarray ?? nest(data.tensor.values, data.tensor.shape);
      return kase.table && !isRecord(rows[0]) ? fromLists(rows, data.names) : fromRows(rows);
    },
    cell: fromBase64,
    error: ({ status }) => [1n, 'FAILURE'].includes(status.status) && status.info,
  },

  mlflow: {
    path: (model) => `/mlflow/${model}/invocations`,
    write: (kase, columns) =>
      json(kase.table || isFile(kase) ? { dataframe_split: split(columns) } : { inputs: bare(columns) }),
    read: ({ text }) => fromValue(parse(text).predictions),
    cell: fromBase64,
    error: mlflowError,
  },

  mlflow1: {
    path: (model) => `/mlflow1/${model}/invocations`,
    write: (kase, columns) =>
      kase.table || isFile(kase)
        ? typedBody('application/json; format=pandas-records', stringify(toRecords(columns)))
        : json({ instances: toRows(columns) }),
    read: ({ text }) => fromValue(parse(text)),
    cell: fromBase64,
    error: mlflowError,
  },

  torchserve: {
    path: (model) => `/torchserve/${model}/predictions/${model}`,
    oneRow: () => true,
    write(kase, columns) {
      const [item] = toRows(columns);
      return isFile(kase) ? file(columns) : typeof item === 'string' ? typedBody('text/plain', item) : json(item);
    },
    read({ headers, bytes, text }, kase) {
      const isBare = isFile(kase) || (kase.id === 'strings' && headers['content-type'] !== 'application/json');
      return fromItem(isBare ? bytes : parse(text));
    },
    error: exception,
  },

  djl: {
    path: (model) => `/djl/${model}/predictions/${model}`,
    oneRow: isFile,
    write(kase, columns) {
      if (isFile(kase)) return file(columns);
      if (!isNumeric(kase)) return json({ inputs: toRows(columns) });
      return {
        headers: { 'content-type': 'tensor/npz', accept: 'tensor/npz' },
        body: toNpz(tensorsOf(kase.inputs, columns)),
      };
    },
    read(reply, kase) {
      if (isFile(kase)) return fileReply(reply);
      return isNumeric(kase) ? fromNpz(reply.bytes) : fromValue(parse(reply.text).predictions ?? parse(reply.text));
    },
    cell: fromBase64,
    error: ({ code, message }) => code && message,
  },

  sagemaker: {
    path: (model) => `/sagemaker/${model}/invocations`,
    oneRow: isFile,
    write: (kase, columns) => (isFile(kase) ? file(columns) : json(toRows(columns))),
    read: (reply, kase) => (isFile(kase) ? fileReply(reply) : fromValue(parse(reply.text))),
    cell: fromBase64,
    error: ({ Message, message }) => Message ?? message,
  },

  'alibi-detect': {
    path: (model) => `/alibi-detect/${model}/`,
    write: (_, columns) => json({ instances: toRows(columns) }, B64),
    read: ({ text }) => parse(text).data,
    cell: fromBase64,
    error: plainError,
  },

  json: {
    path: (model) => `/json/${model}`,
    write: (_, columns) => json(toRecords(columns), B64),
    read: ({ text }) => mapValues(fromRows(parse(text, { finite: true })), withoutB64),
    cell: ({ datatype }, cell) => (datatype === 'FP64' && /^(NaN|-?Infinity)$/.test(cell) ? Number(cell) : cell),
    error: plainError,
  },
};

/** Gives each client `call`, which resolves to `{ outputs }` or `{ status, message }`. */
const callers = mapValues(HTTP_CLIENTS, (client) => ({
  ...client,
  async call(gateway, model, kase, columns) {
    const { headers, body } = client.write(kase, columns);
    const reply = await gateway.post(client.path(model), body, headers);
    if (reply.status === 200) return { outputs: client.read(reply, kase) };
    return { status: reply.status, message: reply.text[0] === '{' ? client.error(parse(reply.text)) : undefined };
  },
}));

export const CLIENTS = { ...callers, ...GRPC_CLIENTS };
