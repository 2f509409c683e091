import { parseJson } from '../../codecs/json/read.js';
import { type Writable, writeJson } from '../../codecs/json/write.js';
import type { Json } from '../../core/json.js';
import { isObject, itemsOf, JsonNumber } from '../../core/json.js';
import type { TensorSpec } from '../../core/signature.js';
import { formatShape } from '../../core/tensor.js';
import { printable } from '../printable.js';
import { type Draft, type DraftBackend, type DraftModel, type DraftOptions, settingsOf } from './draft.js';
import { EXAMPLE_HINT, needsExample } from './examples.js';

const MAX_LISTED_TENSORS = 8;
const MAX_LINE = 120;

/** The config as commented YAML. */
export function renderConfig({ backends, models }: Draft, options: DraftOptions): string {
  const lines = [
    '# Save this as gateway.yaml. Then:',
    options.batching
      ? '#   tensorgate check -c gateway.yaml    makes sure that batching changes no answer'
      : '#   tensorgate check -c gateway.yaml    tells which models can have `batching: true`, and what they gain',
    '#   tensorgate serve -c gateway.yaml    serves them, with a console at http://127.0.0.1:8080/ui',
    '',
    'backends:',
    ...backends.flatMap(backendLines),
    '',
    'models:',
    ...models.flatMap((model) => modelLines(model, options)),
  ];
  return `${lines.map(printable).join('\n')}\n`;
}

function backendLines({ name, settings, product, credentials = [], notes = [] }: DraftBackend): string[] {
  const headers = credentials.map(({ name: header, written }) => `${scalar(header)}: ${JSON.stringify(written)}`);
  const secrets = headers.length > 0 ? [`    headers: { ${headers.join(', ')} }`] : [];
  return [
    `  ${scalar(name)}:${product ? ` # ${product}` : ''}`,
    ...keyLines(settings),
    ...secrets,
    ...notes.map(comment),
  ];
}

function modelLines(model: DraftModel, options: DraftOptions): string[] {
  const { inputs = [], outputs = [] } = model.signature ?? {};
  const lines = [`  ${scalar(model.name)}:`];
  if (inputs.length > 0) lines.push(comment(`takes ${describe(inputs)}`));
  if (outputs.length > 0) lines.push(comment(`gives ${describe(outputs)}`));
  lines.push(...(model.notes ?? []).map(comment));
  const settings = settingsOf(model, options);
  lines.push(...keyLines({ ...settings, batching: settings.batching ?? false }));
  if (needsExample(model)) {
    lines.push(comment(`example: one real row, which \`check\` and the console need, such as ${EXAMPLE_HINT}`));
  }
  return lines;
}

function describe(specs: readonly TensorSpec[]): string {
  const listed = specs
    .slice(0, MAX_LISTED_TENSORS)
    .map(({ name, datatype, shape }) => [name, datatype, shape && formatShape(shape)].filter(Boolean).join(' '));
  return listed.join(', ') + (specs.length > listed.length ? ` and ${specs.length - listed.length} more` : '');
}

function comment(text: string): string {
  return `    # ${text}`;
}

function keyLines(settings: Readonly<Record<string, Writable | undefined>>): string[] {
  return Object.entries(settings).flatMap(([key, value]) =>
    value === undefined ? [] : entryLines(key, parseJson(writeJson(value)), '    '),
  );
}

/** On one line if that is short, and else with a line for each of its parts. */
function entryLines(key: string, json: Json, indent: string): string[] {
  const head = `${indent}${scalar(key)}:`;
  const line = `${head} ${flow(json)}`;
  const items = itemsOf(json);
  if (line.length <= MAX_LINE) return [line];
  if (isObject(json)) return [head, ...[...json].flatMap(([inner, value]) => entryLines(inner, value, `${indent}  `))];
  return items?.every(isObject) ? [head, ...items.map((item) => `${indent}  - ${flow(item)}`)] : [line];
}

function flow(json: Json): string {
  // In a value, the loader would read `${` as the start of an environment variable.
  if (typeof json === 'string') return scalar(json.replaceAll('${', () => '$${'));
  if (json instanceof JsonNumber) return json.text;
  if (isObject(json)) return `{ ${Array.from(json, ([key, value]) => `${scalar(key)}: ${flow(value)}`).join(', ')} }`;
  const items = itemsOf(json);
  return items ? `[${items.map(flow).join(', ')}]` : String(json);
}

/** Quoted, unless YAML can only read it as this same text. */
function scalar(text: string): string {
  const isPlain = /^[a-z/][\w./:-]*(?<!:)$/i.test(text) && !/^(true|false|null)$/i.test(text);
  return isPlain ? text : JSON.stringify(text);
}
