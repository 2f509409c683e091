import { fromNpz, toNpz } from '../binary.js';
import { fromItem, fromLists, fromRows, fromValue, isLone, toRows } from '../columns.js';
import { isRecord, parse, stringify, withoutB64 } from '../json.js';
import { fromBase64, fromText } from '../model.js';
import { orReply, recording } from '../recorded.js';

// The servers whose bodies mean whatever a handler says. These handlers keep each server's usual conventions.

const typeOf = ({ headers }) => headers['content-type']?.split(';')[0];
const isJson = (request) => typeOf(request) === 'application/json';
const jsonReply = (value, options = {}) => ({
  headers: { 'content-type': 'application/json' },
  body: stringify(value, options),
});

/** A file in, and a file of the same type out. */
function fileReply(request, model) {
  const [body] = toRows(model.predict(fromItem(request.bytes)));
  return { headers: { 'content-type': request.headers['content-type'] }, body };
}

const TORCHSERVE = recording('torchserve');

const torchserveWith = (handle) => (request, model) => {
  if (request.method === 'GET') return TORCHSERVE.replay('ping');
  return orReply(
    () => TORCHSERVE.replay('model throws'),
    () => handle(request, model),
  );
};

/** One request is one item. Text and bytes come back bare, and nothing has a Content-Type. */
export const torchserve = torchserveWith((request, model) => {
  const [row] = toRows(model.predict(fromItem(isJson(request) ? parse(request.text) : request.bytes), fromBase64));
  return { body: typeof row === 'string' || Buffer.isBuffer(row) ? row : stringify(row) };
});

export const torchserveEnvelope = torchserveWith(({ text }, model) => {
  const rows = withoutB64(parse(text).instances).map((row) => row.data ?? row);
  return TORCHSERVE.amend('instances', { predictions: toRows(model.predict(fromRows(rows), fromBase64)) });
});

/** No recording exists: this follows the source of DJL's Python engine, which drops the names in an npz. */
export function djl(request, model) {
  if (request.method === 'GET') return { body: {} };
  const threw = (error) => ({ status: 424, body: { code: 424, message: 'invoke handler failure', error } });
  return orReply(threw, () => {
    const isNpz = typeOf(request) === 'tensor/npz';
    if (!isNpz && !isJson(request)) return fileReply(request, model);
    const inputs = isNpz ? { ...Object.values(fromNpz(request.bytes)) } : parse(request.text).inputs;
    const isItem = isRecord(inputs) && !Object.values(inputs).every(Array.isArray);
    const outputs = model.predict(isItem ? fromItem(inputs) : fromValue(inputs), fromBase64);
    if (request.headers.accept !== 'tensor/npz') {
      return jsonReply(isItem ? toRows(outputs)[0] : toRows(outputs), { nonFinite: refuseNonFinite });
    }
    const arrays = model.outputs.map(({ name, datatype }, at) => ({
      name: `arr_${at}`,
      datatype,
      rows: outputs[name],
    }));
    return { headers: { 'content-type': 'tensor/npz' }, body: toNpz(arrays) };
  });
}

function refuseNonFinite() {
  throw new Error('Out of range float values are not JSON compliant');
}

/** No recording exists: a container in the manner of AWS's inference toolkit, whose failures are plain text. */
export function sagemaker(request, model) {
  if (request.method === 'GET') return {};
  const threw = (message) => ({ status: 500, body: `${message}\nTraceback (most recent call last):\n  File "x.py"` });
  return orReply(threw, () => {
    if (typeOf(request) === 'text/csv') return jsonReply(toRows(model.predict(fromCsv(request.text), fromText)));
    if (!isJson(request)) return fileReply(request, model);
    const body = parse(request.text);
    return jsonReply(toRows(model.predict(fromValue(body.instances ?? body.inputs ?? body), fromBase64)));
  });
}

/** Headerless, with an empty cell as null. */
function fromCsv(text) {
  const lists = [[]];
  for (const [, quoted, plain, end] of text.trimEnd().matchAll(/(?:"((?:[^"]|"")*)"|([^,\r\n]*))(,|\r?\n|$)/g)) {
    lists.at(-1).push(quoted?.replaceAll('""', '"') ?? (plain || null));
    if (end === '') break;
    if (end !== ',') lists.push([]);
  }
  const columns = fromLists(lists);
  return isLone(columns) ? { '': columns[0] } : columns;
}
