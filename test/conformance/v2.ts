import { fromRaw, toRaw } from './binary.js';
import { nest, shapeOf } from './columns.js';
import { parse, stringify } from './json.js';

// V2 REST bodies, which are alike in both directions.

const JSON_LENGTH = 'inference-header-content-length';

/** The body's JSON, where each tensor under `key` has gained its nested `rows`. */
export function readV2({ headers, bytes }, key, options = {}) {
  let at = Number(headers[JSON_LENGTH] ?? bytes.length);
  const json = parse(bytes.subarray(0, at), options);
  for (const tensor of json[key]) {
    const start = at;
    at += Number(tensor.parameters?.binary_data_size ?? 0);
    tensor.rows = nest(
      tensor.data?.flat(Infinity) ?? fromRaw(tensor.datatype, bytes.subarray(start, at)),
      tensor.shape,
    );
  }
  if (at !== bytes.length) throw new Error('bytes follow the last tensor');
  return json;
}

export function writeV2(fields, key, tensors, binary, options = {}) {
  const blocks = binary ? tensors.map(({ datatype, rows }) => toRaw(datatype, rows.flat(Infinity))) : [];
  const entries = tensors.map(({ name, datatype, parameters, rows }, at) => ({
    name,
    datatype,
    shape: shapeOf(rows).map(BigInt),
    parameters: binary ? { binary_data_size: BigInt(blocks[at].length) } : parameters,
    data: binary ? undefined : rows.flat(Infinity),
  }));
  const json = Buffer.from(stringify({ ...fields, [key]: entries }, options));
  const headers = binary ? { [JSON_LENGTH]: String(json.length) } : { 'content-type': 'application/json' };
  return { headers, body: Buffer.concat([json, ...blocks]) };
}

export const columnsOf = (tensors) => Object.fromEntries(tensors.map(({ name, rows }) => [name, rows]));

export const tensorsOf = (specs, columns) => specs.map((spec) => ({ ...spec, rows: columns[spec.name] }));
