import { typeRows } from '../../codecs/json/type-rows.js';
import { cast } from '../../core/cast.js';
import { attempt } from '../../core/errors.js';
import { repeatRows } from '../../core/rows.js';
import type { OutputSpec, Signature } from '../../core/signature.js';
import { formatShape, JSON_ROWS, labelOf, type Tensor } from '../../core/tensor.js';
import { specOf } from '../../model/binding/outputs.js';
import type { Sample } from './subject.js';

export interface SignatureFinding {
  readonly status: 'right' | 'wrong' | 'unconfirmed' | 'none';
  readonly problems: readonly string[];
}

/** Holds a signature against a call that succeeded. That the model took the call is what confirms the inputs. */
export function checkSignature(
  { inputs, outputs: specs, task }: Signature,
  sample: Sample | undefined,
): SignatureFinding {
  if (inputs.length + specs.length === 0) return { status: 'none', problems: [] };
  if (!sample) return { status: 'unconfirmed', problems: [] };
  // Below a text model's batcher there are tokens, and not yet its answer.
  const outputs = task ? sample.answer.outputs.map((output) => repeatRows(output, 1)) : typeRows(sample.reply).outputs;
  const described = outputs.flatMap((output) => {
    const spec = specOf(output, specs);
    return spec ? [{ output, spec }] : [];
  });
  const problems = described.flatMap(({ output, spec }) => mismatch(output, spec) ?? []);
  // Some servers give only their default outputs, so one that is missing proves nothing. All of them missing does.
  if (specs.length > 0 && described.length === 0) {
    const names = (list: readonly { name: string }[]) => list.map(({ name }) => labelOf(name)).join(', ');
    problems.push(`it declares ${names(specs)}, but gave ${names(outputs)}`);
  }
  return { status: problems.length > 0 ? 'wrong' : 'right', problems };
}

function mismatch(output: Tensor, { name, datatype, shape }: OutputSpec): string | undefined {
  if (output.mediaType === JSON_ROWS) return undefined;
  const typeFits =
    !datatype || datatype === output.datatype || (output.untyped && attempt(() => cast(output, datatype)));
  if (!typeFits) return `${labelOf(name)} is declared ${datatype}, but came as ${output.datatype}`;
  if (!shape || shapeFits(output.shape, shape)) return undefined;
  return `${labelOf(name)} is declared ${formatShape(shape)}, but came as ${formatShape(output.shape)}`;
}

/** `[N]` and `[N,1]` count as one, as they do in the binding. */
function shapeFits(actual: readonly number[], declared: readonly number[]): boolean {
  const [ours, theirs] = [actual, declared].map((shape) => (shape.length === 1 ? [...shape, 1] : shape));
  return ours!.length === theirs!.length && theirs!.every((size, axis) => size === -1 || size === ours![axis]);
}
