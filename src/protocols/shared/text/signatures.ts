import { isFloat } from '../../../core/datatype.js';
import type { OutputSpec, Signature, TextTask } from '../../../core/signature.js';

const TEXTS = { datatype: 'BYTES', shape: [-1] } as const;

/** What a text model takes and gives. `width` is that of an embedding, or the number of classes. */
export function textSignature(task: TextTask, width = -1, labels?: readonly string[]): Signature {
  const floats = { datatype: 'FP32', rowAxis: 0 } as const;
  const output: OutputSpec = {
    embed: { name: 'embedding', shape: [-1, width], ...floats },
    rerank: { name: 'score', shape: [-1], ...floats },
    classify: { name: 'scores', shape: [-1, width], labels, ...floats },
  }[task];
  const names = task === 'rerank' ? ['query', 'text'] : ['text'];
  return { task, inputs: names.map((name) => ({ name, ...TEXTS })), outputs: [output], anyName: true };
}

function textInputs({ inputs }: Signature): string[] | undefined {
  const needed = inputs.filter((spec) => !spec.optional && spec.default === undefined);
  return needed.every(({ datatype }) => datatype === 'BYTES') ? needed.map(({ name }) => name) : undefined;
}

function floatsOf({ outputs }: Signature): OutputSpec | undefined {
  return outputs.find(({ datatype }) => datatype && isFloat(datatype));
}

/** The task of a text model, or that which another model's signature looks fit for. */
export function taskOf(signature: Signature): TextTask | undefined {
  if (signature.task) return signature.task;
  const [names, output] = [textInputs(signature), floatsOf(signature)];
  if (!names || !output) return undefined;
  if (names.length === 1) return output.labels ? 'classify' : 'embed';
  return names.toSorted().join() === 'query,text' ? 'rerank' : undefined;
}

export function suitsTask(...tasks: TextTask[]): (signature: Signature) => boolean {
  return (signature) => tasks.some((task) => task === taskOf(signature));
}

/** The class names of the output that holds a model's scores, and what is still to be done to those. */
export function classesOf(signature: Signature): Pick<OutputSpec, 'labels' | 'activation'> {
  return floatsOf(signature) ?? {};
}

/** The most texts in one request. */
export const MAX_TEXTS = 65_536;
