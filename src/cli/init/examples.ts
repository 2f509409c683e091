import { createInterface } from 'node:readline';
import { parseJson } from '../../codecs/json/read.js';
import { suggest } from '../../config/problems.js';
import { sampleRow } from '../../console/samples/rows.js';
import { messageOf, quote } from '../../core/errors.js';
import type { Json } from '../../core/json.js';
import { printable } from '../printable.js';
import type { Draft, DraftModel } from './draft.js';

export const EXAMPLE_HINT = '[5.1, 3.5, 1.4, 0.2] or {"age": 41, "city": "Oslo"}';

export function needsExample({ signature, example }: DraftModel): boolean {
  return example === undefined && !(signature && sampleRow(signature, 0));
}

/** Each flag is `MODEL=JSON`, or bare JSON for every model that still needs an example. */
export function applyExamples({ models }: Draft, flags: readonly string[]): void {
  let shared: Json | undefined;
  for (const flag of flags) {
    const [, name, text = flag] = /^([^[{"=]+)=(.*)$/s.exec(flag) ?? [];
    const example = readExample(text);
    const model = models.find((candidate) => candidate.name === name);
    if (name === undefined) shared = example;
    else if (model) model.example = example;
    else {
      const known = models.map((other) => other.name);
      throw new Error(`--example names the model ${quote(name)}, which was not found${suggest(name, known)}`);
    }
  }
  for (const model of models.filter(needsExample)) model.example = shared;
}

/** Asks for the examples that are still missing. An empty line skips one, and the end of input the rest. */
export async function askExamples(
  { models }: Draft,
  input: NodeJS.ReadableStream,
  output: NodeJS.WritableStream,
): Promise<void> {
  const waiting = models.filter(needsExample);
  if (waiting.length === 0) return;
  output.write(`Where a server does not say what a model takes, one real row lets tensorgate test and document it.\n`);
  output.write(`Type it as JSON, such as ${EXAMPLE_HINT}, or press Enter to skip.\n`);
  // The terminal's own line editing also leaves Ctrl-C to end the program.
  const lines = createInterface({ input, terminal: false });
  const ask = () => output.write(`A row for ${printable(waiting[0]!.name)}: `);
  ask();
  for await (const line of lines) {
    try {
      if (line.trim() !== '') waiting[0]!.example = readExample(line);
      waiting.shift();
    } catch (error) {
      output.write(`${messageOf(error)}\n`);
    }
    if (waiting.length === 0) break;
    ask();
  }
  lines.close();
}

function readExample(text: string): Json {
  try {
    // The gateway's own reader keeps each number's spelling, but also takes NaN, which a config cannot hold.
    JSON.parse(text);
  } catch {
    throw new Error(`the example ${quote(text)} is not JSON; write one row, such as ${EXAMPLE_HINT}`);
  }
  return parseJson(Buffer.from(text));
}
