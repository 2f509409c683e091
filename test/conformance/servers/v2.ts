import { mapCells } from '../model.js';
import { orReply, recording } from '../recorded.js';
import { columnsOf, readV2, tensorsOf, writeV2 } from '../v2.js';

const wireSpecs = (specs) => specs.map(({ name, datatype, shape }) => ({ name, datatype, shape: shape.map(BigInt) }));

const TRITON = recording('triton');

/** Triton holds every input to its declared name, datatype and rank, and has no null. */
export function triton(request, model) {
  const { method, path } = request;
  if (path === '/v2') return TRITON.replay('server metadata');
  if (path.endsWith('/ready')) return TRITON.replay('ready');
  if (path.endsWith('/config')) return TRITON.amend('model config', { input: [], output: [] });
  if (method === 'GET') {
    return TRITON.amend('model metadata', { inputs: wireSpecs(model.inputs), outputs: wireSpecs(model.outputs) });
  }
  const malformed = (error) => TRITON.amend('malformed JSON', { error });
  const { id, inputs, parameters } = orReply(malformed, () => readV2(request, 'inputs'));
  for (const { name, datatype, shape, data } of inputs) {
    const spec = model.inputs.find((input) => input.name === name);
    if (!spec) return TRITON.replay('wrong input name');
    if (datatype !== spec.datatype) return TRITON.replay('wrong datatype');
    if (`${shape.slice(1)}` !== `${spec.shape.slice(1)}`) return TRITON.replay('wrong width');
    if (data?.includes(null)) return TRITON.replay('null in floats');
  }
  const threw = (error) => TRITON.amend('model throws', { error });
  const outputs = orReply(threw, () => model.predict(columnsOf(inputs)));
  const fields = { ...TRITON.json('infer'), id };
  return writeV2(fields, 'outputs', tensorsOf(model.outputs, outputs), parameters?.binary_data_output);
}

const MLSERVER = recording('mlserver');

/** MLServer has no binary tensors and no bare NaN, needs a codec for BYTES, and makes `[N,1]` of one value per row. */
export function mlserver(request, model, signed) {
  const { method, path, headers } = request;
  if (path === '/v2') return MLSERVER.replay('server metadata');
  if (path.endsWith('/ready')) return MLSERVER.replay('ready');
  if (path.endsWith('/config')) return MLSERVER.replay('model config');
  if (method === 'GET') {
    const parameters = model.table ? { content_type: 'pd' } : {};
    const declared = { inputs: wireSpecs(model.inputs), outputs: wireSpecs(model.outputs), parameters };
    return MLSERVER.amend('model metadata', signed ? declared : {});
  }
  if (headers['inference-header-content-length']) return MLSERVER.replay('infer, binary');
  const { id, inputs } = orReply(
    () => MLSERVER.replay('bare NaN'),
    () => readV2(request, 'inputs', { finite: true }),
  );
  const threw = (error) => MLSERVER.amend('model throws in a worker', { error });
  const outputs = orReply(threw, () => model.predict(columnsOf(inputs.map(decoded))));
  const tensors = tensorsOf(model.outputs, outputs).map((tensor) => ({
    ...tensor,
    rows: tensor.shape.length === 1 ? tensor.rows.map((cell) => [cell]) : tensor.rows,
    parameters: { content_type: tensor.contentType ?? (tensor.datatype === 'BYTES' ? 'str' : 'np') },
  }));
  const fields = { ...MLSERVER.json('infer'), id, parameters: model.table ? { content_type: 'pd' } : {} };
  return writeV2(fields, 'outputs', tensors, false, { nonFinite: () => 'null' });
}

function decoded(tensor) {
  const codec = tensor.parameters?.content_type;
  if (tensor.datatype === 'BYTES' && !['str', 'base64'].includes(codec)) throw new Error('BYTES needs a codec');
  if (codec !== 'base64') return tensor;
  return { ...tensor, rows: mapCells([tensor], [tensor.rows], (_, cell) => Buffer.from(cell, 'base64'))[0] };
}
