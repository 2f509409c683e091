import { dig } from '../../codecs/json/fields.js';
import { typeRows } from '../../codecs/json/type-rows.js';
import type { Writable } from '../../codecs/json/write.js';
import type { InferResponse, Payload } from '../../core/inference.js';
import { isObject } from '../../core/json.js';
import { JSON_ROWS } from '../../core/tensor.js';
import { writePredictions } from '../shared/json/instances.js';
import { DATA_FORMS, fitsData, ITEM_FORMS, writeData, writeItem } from './message.js';

/** The reply takes the form of the request, as far as its values allow. */
export function writeAnswer(response: InferResponse, request: Payload): Record<string, Writable> {
  const { item, extras } = response;
  if (isItem(response, request)) return writeItem(response.outputs, response.table ?? false, response.form);

  const form = DATA_FORMS.includes(request.form!) ? request.form! : (response.form ?? 'tensor');
  const batch = item
    ? response.outputs.map((output) => ({ ...output, shape: [1, ...output.shape] }))
    : response.outputs;
  // A Seldon backend's row text is written back as it is, unless this caller wants a form that needs numbers.
  const whole = { ...response, outputs: batch };
  const { outputs, table = false } = form === 'ndarray' ? whole : typeRows(whole);
  const [first] = outputs;
  if (
    !first ||
    !fitsData(outputs) ||
    (response.rowless && outputs.length > 1) ||
    (first.shape.length === 0 && first.mediaType === JSON_ROWS)
  ) {
    return { jsonData: writePredictions({ outputs }, { bytes: 'base64' }) };
  }
  const names = extras?.get('names') ?? Array.from({ length: first.shape[1] ?? 0 }, (_, at) => `t:${at}`);
  return { data: writeData(outputs, table, first.datatype === 'BYTES' ? 'ndarray' : form, names) };
}

/** Whether the answer is a lone value. Even for one item, numbers go in `data`, as the microservice has it. */
function isItem({ outputs, table, item, form }: InferResponse, request: Payload): boolean {
  if (form !== undefined) return ITEM_FORMS.includes(form) && outputs[0]!.shape.length === 0;
  if (!item) return false;
  if (outputs.length > 1 || table) return request.form === 'jsonData';
  return outputs[0]?.datatype === 'BYTES' && outputs[0].shape.length === 0;
}

/** Echoes `puid`, and the caller's tags under the model's own. */
export function writeMeta({ extras }: InferResponse, request: Payload): Writable {
  const own = extras?.get('meta');
  const meta = new Map<string, Writable>(isObject(own) ? own : []);
  if (request.id !== undefined) meta.set('puid', request.id);
  const tags = [dig(request.extras, 'meta', 'tags'), dig(own, 'tags')].filter(isObject).flatMap((map) => [...map]);
  if (tags.length > 0) meta.set('tags', new Map(tags));
  return meta;
}
