import { stringify } from 'yaml';
import { ignoreRefusal } from '../../core/errors.js';
import type { Tensor } from '../../core/tensor.js';
import { FLAW_TEXT } from '../../model/batching/evidence.js';
import { compare } from './compare.js';
import type { Gain } from './gain.js';
import type { Sample, Subject } from './subject.js';
import type { Trial } from './trial.js';

/** Below this, a gain is lost in the noise of its measurement. */
const WORTHWHILE_GAIN = 1.2;
const ROW_AXIS_ADVICE = 'if an output has its rows along another axis, set `outputs[].rowAxis` and check again';

/** What to change in a model's config, given what its trial showed. */
export async function suggestionsFor(subject: Subject, trial: Trial, gain: Gain | undefined): Promise<string[]> {
  const { batching, example } = subject.settings;
  const { verdict, inconclusive, samples } = trial;
  if (verdict === 'unsafe') {
    const axis = trial.reason === FLAW_TEXT.rows_mismatch ? [ROW_AXIS_ADVICE] : [];
    return batching ? ['turn `batching` off: callers can get wrong answers', ...axis] : axis;
  }
  if (inconclusive) {
    if (example === undefined)
      return ['add `example:` with one real row, such as [5.1, 3.5] or { age: 41, city: Oslo }'];
    return [
      samples.length > 0 ? 'try another `example`' : 'correct its `example`, or declare datatypes under `inputs`',
    ];
  }
  if (verdict === 'impossible') return fixedRowsAdvice(subject);
  if (verdict !== 'safe') return [];
  const gains = !batching && gain !== undefined && gain.ratio >= WORTHWHILE_GAIN;
  return [...(gains ? ['set `batching: true`'] : []), ...(await typesAdvice(subject, samples[0]!))];
}

function fixedRowsAdvice({ signature: { inputs, outputs } }: Subject): string[] {
  const [rows = 0, ...others] = new Set([...inputs, ...outputs].map(({ shape }) => shape?.[0] ?? -1));
  if (rows <= 1 || others.length > 0) return [];
  return [`if ${rows} is its batch size, set \`batching: { fixedRows: ${rows} }\` and check again`];
}

/** With no declared datatype, the spelling of a caller's numbers decides the type, and each type has its own batches. */
async function typesAdvice(subject: Subject, { row, request, answer }: Sample): Promise<string[]> {
  const isGuessed = ({ name, datatype }: Tensor) =>
    datatype !== 'BYTES' &&
    datatype !== 'BOOL' &&
    !subject.signature.inputs.find((spec) => spec.name === name)?.datatype;
  if (subject.signature.task || !request.inputs.some(isGuessed)) return [];
  const inputs = request.inputs.map(({ name, datatype, shape }) => ({
    name: name || 'input-0',
    datatype,
    shape: shape.with(0, -1),
    ...subject.settings.inputs?.find((spec) => spec.name === name),
  }));
  // A declaration can change the form in which rows are sent, so it is spelled out only once it has been tried.
  const again = await subject.with({ inputs }).alone(row).catch(ignoreRefusal);
  const advice = 'declare its types, so that callers who write 3 and 3.0 share a call';
  if (!again || !compare(answer, again.answer).same) return [advice];
  const yaml = stringify(inputs, { collectionStyle: 'flow', lineWidth: 0, flowCollectionPadding: false }).trim();
  return [`${advice}:\ninputs: ${yaml}`];
}
