import type { ModelDetail } from '../wire.js';
import { type Json, Numeral } from './json.js';

export interface Score {
  readonly label: string;
  readonly text: string;
}

/** One thing that a model answered, with the protocol's wrapping taken off. */
export interface Output {
  readonly name: string;
  readonly value: Json;
  /** Where the value is a label map, or the scores of classes that the model names. */
  readonly ranking?: readonly Score[];
  /** The name of the class that the value is the index of. */
  readonly caption?: string;
}

/** The names of the classes of an output with this many scores. A protocol may leave a lone output unnamed. */
export function classNames({ classes }: ModelDetail, output: string, count?: number): readonly string[] | undefined {
  const own = classes.find(
    (each) =>
      (output === '' || (each.output ?? output) === output) && each.names.length === (count ?? each.names.length),
  );
  return own?.names.map((name) => (/^\d+$/.test(name) ? `class ${name}` : name));
}

/** Only the model can say that a vector holds classes: any other may sum to 1 too. */
export function withClasses(outputs: readonly Output[], model: ModelDetail): Output[] {
  const ranked = outputs.map((output) => {
    const { name, value } = output;
    const scores = Array.isArray(value) && value.every((each) => each instanceof Numeral) ? value : [];
    const names = scores.length > 1 ? classNames(model, name, scores.length) : undefined;
    return names ? { ...output, ranking: scores.map(({ text }, at) => ({ label: names[at]!, text })) } : output;
  });
  // A whole number is a class's index where the scores beside it agree, or where the model gives nothing else.
  const scores = ranked.find(({ value, ranking }) => ranking && Array.isArray(value))?.ranking;
  return ranked.map((output) => {
    const index = output.value instanceof Numeral && /^\d+$/.test(output.value.text) ? Number(output.value.text) : -1;
    const isBest = scores?.every(({ text }) => Number(text) <= Number(scores[index]?.text));
    const caption = isBest
      ? scores![index]!.label
      : ranked.length === 1
        ? model.classes.find((each) => !each.output)?.names[index]
        : undefined;
    return caption === undefined || caption === `class ${index}` ? output : { ...output, caption };
  });
}

/** The keys under which protocols put their answers. */
const WRAPPERS = ['predictions', 'outputs', 'data', 'ndarray', 'jsonData', 'strData'];
/** What they put beside them. */
const TRIMMINGS = ['meta', 'names'];

/** `declared` are the model's own output names, which are never taken for wrappers or for class labels. */
export function outputsOf(reply: Json, protocol: string, declared: readonly string[]): Output[] {
  const tensors = protocol === 'v2' && reply instanceof Map ? reply.get('outputs') : undefined;
  if (Array.isArray(tensors)) return tensors.flatMap((tensor) => (tensor instanceof Map ? [v2Output(tensor)] : []));
  const value = unwrapped(reply, protocol === 'json' ? WRAPPERS : declared);
  const isNamed = value instanceof Map && (!rankingOf(value) || declared.some((name) => value.has(name)));
  return isNamed && value.size > 0 ? [...value].map(([name, each]) => output(name, each)) : [output('', value)];
}

function output(name: string, json: Json): Output {
  const value = alone(json);
  return { name, value, ranking: rankingOf(value) };
}

function v2Output(tensor: Map<string, Json>): Output {
  const [name, shape, data = null] = ['name', 'shape', 'data'].map((key) => tensor.get(key));
  const sizes = Array.isArray(shape) ? shape.map(numberOf) : [];
  const isFlat = Array.isArray(data) && data.length > 0 && data.length === sizes.reduce((a, b) => a * b, 1);
  return output(String(name), isFlat ? sizes.slice(1).reduceRight(chunked, data) : data);
}

function chunked(items: Json[], size: number): Json[] {
  return Array.from({ length: items.length / size }, (_, at) => items.slice(at * size, (at + 1) * size));
}

function unwrapped(json: Json, kept: readonly string[]): Json {
  const value = alone(json);
  if (!(value instanceof Map)) return value;
  const [key, ...others] = [...value.keys()].filter((each) => !TRIMMINGS.includes(each));
  if (key === undefined || others.length > 0 || !WRAPPERS.includes(key) || kept.includes(key)) return value;
  const inner = unwrapped(value.get(key)!, kept);
  const names = value.get('names');
  // Seldon labels a row's values apart from them, with `t:0` and so on where the model has no names.
  const isLabelled = Array.isArray(names) && Array.isArray(inner) && names.length === inner.length;
  return isLabelled && names[0] !== 't:0' ? new Map(inner.map((each, at) => [String(names[at]), each])) : inner;
}

/** Drops the batch axis around a lone row. */
function alone(json: Json): Json {
  return Array.isArray(json) && json.length === 1 ? alone(json[0]!) : json;
}

function rankingOf(value: Json): Score[] | undefined {
  if (!(value instanceof Map || Array.isArray(value))) return undefined;
  const pairs = value instanceof Map ? [...value] : value.map(labelled);
  const scores = pairs.map(([label, score]) => ({ label, text: score instanceof Numeral ? score.text : 'NaN' }));
  const numbers = scores.map(({ text }) => Number(text));
  // Whole numbers are ids or counts, and bars would round them.
  const areScores = numbers.every(Number.isFinite) && scores.some(({ text }) => /[.eE]/.test(text));
  return scores.length > 1 && areScores && (value instanceof Map || value[0] instanceof Map) ? scores : undefined;
}

/** An entry of a list as a label and a score: `{"label": "cat", "score": 0.9}`, or a number at its index. */
function labelled(entry: Json, index: number): readonly [string, Json] {
  const parts = entry instanceof Map && entry.size === 2 ? [...entry.values()] : [];
  const label = parts.find((part) => typeof part === 'string');
  return label === undefined ? [`class ${index}`, entry] : [label, parts.find((part) => part !== label) ?? null];
}

function numberOf(json: Json): number {
  return json instanceof Numeral ? Number(json.text) : Number.NaN;
}
