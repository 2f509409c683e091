import { bare, fromRows, fromValue, toRows } from '../columns.js';
import { B64, parse, stringify, withoutB64 } from '../json.js';
import { inOrder, mapCells, typed } from '../model.js';
import { orReply } from '../recorded.js';

const DTYPES = { FP32: 'DT_FLOAT', FP64: 'DT_DOUBLE', BYTES: 'DT_STRING' };

export const dtypeOf = (datatype) => DTYPES[datatype] ?? `DT_${datatype}`;

export function signatureDef({ inputs, outputs }) {
  const info = ({ name, datatype, shape }) => {
    const dim = shape.map((size) => ({ size: String(size), name: '' }));
    return [name, { dtype: dtypeOf(datatype), tensor_shape: { dim, unknown_rank: false }, name: `node_${name}:0` }];
  };
  const infos = (specs) => Object.fromEntries(specs.map(info));
  return { inputs: infos(inputs), outputs: infos(outputs), method_name: 'tensorflow/serving/predict' };
}

const failure = (status) => (error) => ({ status, body: { error } });

/** No recording exists: this follows TF Serving's source. It checks every token against the signature. */
export function tfserving({ method, path, text }, model) {
  if (!model) return failure(400)(`Malformed request: ${method} ${path}`);
  if (path.endsWith('/metadata')) {
    const metadata = { signature_def: { signature_def: { serving_default: signatureDef(model) } } };
    return { body: { model_spec: { name: model.id, signature_name: '', version: '1' }, metadata } };
  }
  if (method === 'GET') return { body: { model_version_status: [{ version: '1', state: 'AVAILABLE' }] } };
  const { instances, columns } = orReply(failure(400), () => {
    const { instances, inputs } = withoutB64(parse(text));
    if (!instances === !inputs) throw new Error("Exactly one of 'instances' and 'inputs' is needed");
    const columns = instances ? fromRows(instances) : fromValue(inputs);
    const lists = inOrder(model.inputs, columns, false);
    if (lists.flat(2).includes(null)) throw new Error('JSON Value: null is not of the expected type');
    typed(model.inputs, mapCells(model.inputs, lists, widened));
    return { instances, columns };
  });
  const outputs = orReply(failure(500), () => model.predict(columns, widened));
  const body = instances ? { predictions: toRows(outputs) } : { outputs: bare(outputs) };
  return { headers: { 'content-type': 'application/json' }, body: stringify(body, B64) };
}

const widened = ({ datatype }, cell) => (datatype.startsWith('FP') && typeof cell === 'bigint' ? Number(cell) : cell);
