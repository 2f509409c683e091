import { objectAt, without } from '../../codecs/json/fields.js';
import { nested } from '../../codecs/json/from-tensor.js';
import { badRequest } from '../../core/errors.js';
import type { InferResponse, Payload } from '../../core/inference.js';
import { itemsOf, type Json, type JsonObject } from '../../core/json.js';
import type { Tensor } from '../../core/tensor.js';
import type { Frontend, RoutedMessage } from '../http.js';
import { signatureOf } from '../shared/handlers/conventions.js';
import { jsonReply, plainError } from '../shared/http/messages.js';
import { readRows } from '../shared/json/instances.js';
import { namedColumns, readData } from '../shared/messages/seldon-data.js';
import { readTensors, splitBody } from '../shared/v2/tensors.js';

/** The endpoint that MLServer's alibi-detect runtime had before 1.1: a body of any of three protocols, at the root. */
export const alibiDetectFrontend: Frontend = {
  routes: [{ methods: ['POST'], path: '/', operation: 'predict' }],

  // Under this key it takes only V2's tensors.
  claim: ({ body }) => (/"inputs"\s*:\s*("|\{|\[\s*")/.test(body.toString('latin1', 0, 4096)) ? 'unlikely' : undefined),

  decode(routed) {
    const body = splitBody(routed.message);
    const { json } = body;
    if (json.has('data')) return readSeldon(objectAt(json.get('data'), '"data"'), routed);
    if (json.has('instances')) return readRows(json.get('instances'), '"instances"');
    if (!json.has('inputs'))
      throw badRequest('the body needs "data" (Seldon), "instances" (TensorFlow) or "inputs" (V2)');
    const inputs = readTensors(body, 'inputs');
    if (inputs.length === 0) throw badRequest('"inputs" is empty; send at least one tensor');
    return { inputs: inputs.length === 1 ? [{ ...inputs[0]!, name: '' }] : inputs };
  },

  encode(response, _, { model }) {
    const unwrap = isOfflineDetector(response) ? unwrapped : (output: Tensor) => output;
    const data = new Map(response.outputs.map((output) => [output.name, nested(unwrap(output), { bytes: 'base64' })]));
    return jsonReply({ data, meta: without(response.parameters, 'content_type') ?? { name: model.name } });
  },

  error: plainError,
};

/** A detector goes by position, so names count only where the model declares every one of them. */
async function readSeldon(data: JsonObject, routed: RoutedMessage): Promise<Payload> {
  const { tensor } = readData(data, routed.room);
  const names = itemsOf(data.get('names')) ?? [];
  const { inputs } = await signatureOf(routed);
  const declared = new Set<Json>(inputs.flatMap(({ name, columns }) => (typeof columns === 'object' ? columns : name)));
  const columns = names.every((name) => declared.has(name)) && namedColumns(tensor, names);
  return columns ? { inputs: columns, table: 'ordered' } : { inputs: [tensor] };
}

function isOfflineDetector({ parameters, outputs }: InferResponse): boolean {
  const isDetector =
    parameters?.has('detector_type') || outputs.some(({ name }) => /^is_(drift|outlier|adv)/.test(name));
  return isDetector && parameters?.get('online') !== true && outputs.every(({ shape }) => shape[0] === 1);
}

/** Undoes what MLServer does to each result: it adds a leading axis, and makes a scalar `[1,1]`. */
function unwrapped(output: Tensor): Tensor {
  const perInstance = /^(is_outlier|is_adversarial|instance_score)$/.test(output.name) && !output.nulls;
  const isScalar = output.data.length === 1 && output.shape.length <= 2 && !perInstance;
  return { ...output, shape: isScalar ? [] : output.shape.length > 1 ? output.shape.slice(1) : output.shape };
}
