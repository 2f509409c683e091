import { bare, fromItem, fromLists, fromRows, fromValue, isLone, toLists, toRecords, toRows } from '../columns.js';
import { B64, base64, isRecord, parse, stringify, withoutB64 } from '../json.js';
import { fromBase64, fromText } from '../model.js';
import { orReply, recording } from '../recorded.js';

// The servers that hand untyped JSON to a Python model.

const KSERVE = recording('kserve');

export function kserve({ method, path, headers, text }, model) {
  if (method === 'GET') return KSERVE.replay(path === '/' ? 'v1 live' : 'v1 model ready');
  if (headers['content-type'] !== 'application/json') return KSERVE.replay('v1 predict, charset');
  const { instances } = orReply(
    () => KSERVE.replay('v1 bare NaN'),
    () => parse(text, { finite: true }),
  );
  if (!Array.isArray(instances)) return KSERVE.replay('v1 instances not a list');
  const threw = (error) => KSERVE.amend('v1 model throws', { error });
  const outputs = orReply(threw, () => model.predict(fromRows(withoutB64(instances)), fromBase64));
  return KSERVE.amend('v1 predict', { predictions: toRows(outputs) }, { ...B64, nonFinite: () => 'null' });
}

const SELDON = recording('seldon');

export function seldon({ method, path, headers, text }, model, signed) {
  if (path === '/health/ping') return SELDON.replay('ping');
  if (path.endsWith('/metadata')) {
    const specs = (list) => list.map(({ name, datatype, shape }) => ({ name, datatype, shape: shape.map(BigInt) }));
    if (!signed) return SELDON.replay('undeclared metadata');
    return SELDON.amend('metadata', { inputs: specs(model.inputs), outputs: specs(model.outputs) });
  }
  if (method === 'GET') return SELDON.replay('unknown path');
  if (headers['content-type'] !== 'application/json') return SELDON.replay('no content type');
  const { data, jsonData, strData, binData } = orReply(
    () => SELDON.replay('malformed JSON'),
    () => parse(text),
  );
  const item = jsonData ?? strData ?? (binData && Buffer.from(binData, 'base64'));
  if (!data && !item) return SELDON.replay('no payload');
  const { status } = SELDON.json('model throws');
  const threw = (info) => SELDON.amend('model throws', { status: { ...status, info } });
  return orReply(threw, () => {
    if (data) {
      const rows = asNumpy(data.ndarray);
      const outputs = model.predict(data.names?.length ? fromLists(rows, data.names) : { '': rows }, fromText);
      if (!isLone(outputs))
        return SELDON.amend('strings', { data: { names: Object.keys(outputs), ndarray: toLists(outputs) } });
      const names = Array.isArray(rows[0]) ? rows[0].map((_, at) => `t:${at}`) : [];
      return SELDON.amend('strings', { data: { names, ndarray: bare(outputs) } });
    }
    const isWhole = isRecord(item) && Object.values(item).every(Array.isArray);
    const outputs = model.predict(isWhole ? item : fromItem(item));
    const [row] = toRows(outputs);
    const kind = Buffer.isBuffer(row) ? 'binData' : typeof row === 'string' ? 'strData' : 'jsonData';
    return SELDON.amend(kind, { [kind]: isWhole ? outputs : row });
  });
}

/** NumPy finds one dtype for a whole array: text beats floats, which beat integers. With a null it keeps objects. */
function asNumpy(rows) {
  const cells = rows.flat();
  if (cells.includes(null)) return rows;
  const has = (type) => cells.some((cell) => typeof cell === type);
  const convert = has('string') ? String : has('number') ? Number : (cell) => cell;
  return rows.map((row) => (Array.isArray(row) ? row.map(convert) : convert(row)));
}

/** Python's `encodebytes`, with which MLflow writes bytes. */
const MIME = { bytes: (bytes) => base64(bytes).replace(/.{1,76}/g, '$&\n') };

/** MLflow decodes base64 in the `binary` columns of a frame, and nowhere else. */
function scoringServer(real, readBody, wrap) {
  return ({ method, path, headers, text }, model) => {
    if (method === 'GET') return real.replay(path === '/ping' ? 'ping' : 'unknown path');
    const { frame, tensors } = orReply(
      () => real.replay('malformed JSON'),
      () => readBody(headers['content-type'], text),
    );
    const threw = (message) => real.amend('model throws', { message });
    const outputs = orReply(threw, () =>
      frame ? model.predict(frame, fromBase64) : model.predict(fromValue(tensors)),
    );
    return real.replay('inputs', stringify(wrap(model.table ? toRecords(outputs) : bare(outputs)), MIME));
  };
}

const fromSplit = ({ columns, data }) => fromLists(data, columns);

const MLFLOW = recording('mlflow');

export const mlflow = scoringServer(
  MLFLOW,
  (type, text) => {
    if (type !== 'application/json') throw MLFLOW.replay('unsupported media type');
    const { dataframe_split: split, dataframe_records: records, instances, inputs } = parse(text);
    if ([split, records, instances, inputs].filter(Boolean).length !== 1) throw MLFLOW.replay('bare array');
    return { frame: split ? fromSplit(split) : records && fromRows(records), tensors: instances ?? inputs };
  },
  (predictions) => ({ predictions }),
);

const MLFLOW1 = recording('mlflow1');

export const mlflow1 = scoringServer(
  MLFLOW1,
  (type, text) => {
    if (type === 'application/json; format=pandas-split') return { frame: fromSplit(parse(text)) };
    if (type === 'application/json; format=pandas-records') return { frame: fromRows(parse(text)) };
    if (type !== 'application/json') throw MLFLOW1.replay('unsupported media type');
    const { instances, inputs, ...others } = parse(text);
    if (Object.keys(others).length > 0) throw MLFLOW1.replay('dataframe_split');
    return { tensors: instances ?? inputs };
  },
  (predictions) => predictions,
);

/** The text of a model's `MLmodel` file. */
export function mlmodel({ id, table, inputs, outputs }) {
  const columnTypes = { INT64: 'long', FP64: 'double', BYTES: 'string', BOOL: 'boolean' };
  const entry = ({ name, datatype, shape }) => {
    if (table || id === 'bytes') return { name, type: table ? columnTypes[datatype] : 'binary' };
    const dtype = datatype === 'BYTES' ? 'str' : datatype.replace('FP', 'float').toLowerCase();
    return { name, type: 'tensor', 'tensor-spec': { dtype, shape } };
  };
  const list = (specs) => `'${JSON.stringify(specs.map(entry))}'`;
  return `flavors: {}\nsignature:\n  inputs: ${list(inputs)}\n  outputs: ${list(outputs)}\n`;
}
