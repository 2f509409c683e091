import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import {
  type Document,
  isAlias,
  isMap,
  isNode,
  isPair,
  isScalar,
  isSeq,
  LineCounter,
  parseDocument,
  type Scalar,
  visit,
} from 'yaml';
import { messageOf } from '../core/errors.js';
import { JsonNumber } from '../core/json.js';
import { parseConfig } from './parse.js';
import type { Path } from './paths.js';
import { ConfigError, type Problem } from './problems.js';
import type { Settings } from './schema.js';
import { expandVariables, type Variables } from './variables.js';

export interface LoadedConfig {
  readonly settings: Settings;
  /** Adds file and line to a ConfigError that came up later, while the settings were put to use. */
  locate(error: unknown): unknown;
}

/** Reads a YAML config, or throws a ConfigError that lists every problem with its file, line and column. */
export function loadConfig(file: string, env: Variables = process.env): LoadedConfig {
  const lines = new LineCounter();
  const document = parseDocument(readText(file), { lineCounter: lines, prettyErrors: false, merge: true });
  const positionOf = (offset: number): string => `${file}:${lines.linePos(offset).line}:${lines.linePos(offset).col}`;
  const located = (problems: readonly (Problem & { offset?: number })[]): ConfigError =>
    new ConfigError(
      problems
        .map((problem) => ({ ...problem, offset: problem.offset ?? offsetOf(document, problem) }))
        .sort((a, b) => a.offset - b.offset)
        .map(({ offset, ...problem }) => ({ ...problem, position: positionOf(offset) })),
    );
  const locate = (error: unknown): unknown => (error instanceof ConfigError ? located(error.problems) : error);

  const syntax = [...document.errors, ...document.warnings];
  if (syntax.length > 0)
    throw located(syntax.map((error) => ({ path: [], message: explainSyntax(error), offset: error.pos[0] })));

  keepSpellings(document);
  const { unset, expanded } = expandDocument(document, env);
  const parse = (): Settings | readonly Problem[] => {
    try {
      return parseConfig(document.toJS() ?? {}, dirname(resolve(file)));
    } catch (error) {
      return error instanceof ConfigError ? error.problems : [{ path: [], message: messageOf(error) }];
    }
  };
  let result = parse();
  if (Array.isArray(result) && retypeVariables(document, result, expanded)) result = parse();
  if (!Array.isArray(result) && unset.length === 0) return { settings: result as Settings, locate };
  // Whatever is wrong with a value whose variable is unset follows from that.
  const others = Array.isArray(result) ? (result as readonly Problem[]) : [];
  throw located([
    ...unset,
    ...others.filter((problem) => !unset.some(({ offset }) => offset === offsetOf(document, problem))),
  ]);
}

function readText(file: string): string {
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(file));
  } catch (error) {
    const message =
      error instanceof TypeError ? 'is not UTF-8 text; save it as UTF-8' : `cannot be read: ${messageOf(error)}`;
    throw new ConfigError([{ path: [], position: file, message }]);
  }
}

function explainSyntax({ code, message }: { code: string; message: string }): string {
  if (code === 'MULTIPLE_DOCS') return 'a config is one YAML document; remove this `---`';
  return /flow-map-start/.test(message) ? `${message}; inside { } or [ ], put a \${VARIABLE} in quotes` : message;
}

/** Keys whose values are names or secrets, however much they look like numbers. */
const TEXT_KEYS = /^(name|from|columns|version|upstreamModel|backend|fallback|models?|defaultOutputs|trim|key|token)$/;

/** YAML would read the version `1.10` as 1.1, the column `007` as 7, and an example's `3.0` as the integer 3. */
function keepSpellings(document: Document): void {
  visit(document, {
    Scalar(role, node, ancestors) {
      const { value, source = '' } = node;
      if (typeof value !== 'number' && typeof value !== 'boolean') return;
      const keys = ancestors.filter(isPair).map(({ key }) => String(key));
      const inExample =
        keys[0] === 'models' && (keys[2] === 'example' || (keys[2] === 'inputs' && keys[3] === 'default'));
      if (role === 'key' || (!inExample && TEXT_KEYS.test(keys.at(-1) ?? ''))) node.value = source;
      else if (inExample && typeof value === 'number') node.value = new JsonNumber(jsonSpelling(value, source));
    },
  });
}

/** YAML also has spellings that JSON lacks, such as `+1`, `0x1F` and `.5`. */
function jsonSpelling(value: number, source: string): string {
  if (/^([-+]?\d+|0x[\da-f]+|0o[0-7]+)$/i.test(source)) return String(BigInt(source));
  return Number.isInteger(value) ? value.toFixed(1) : String(value);
}

function expandDocument(document: Document, env: Variables) {
  const unset: (Problem & { offset: number })[] = [];
  const expanded = new Set<Scalar>();
  visit(document, {
    Scalar(role, node) {
      if (role === 'key' || typeof node.value !== 'string' || !node.value.includes('${')) return;
      expanded.add(node);
      node.value = expandVariables(node.value, env, (name) => {
        const message = `the environment variable ${name} is not set; set it, or write \${${name}:-default}`;
        unset.push({ path: [], message, offset: node.range![0] });
      });
    },
  });
  return { unset, expanded };
}

/** A variable's value is text. Where text was refused, one that spells a number or a boolean is taken for that. */
function retypeVariables(document: Document, problems: readonly Problem[], expanded: ReadonlySet<Scalar>): boolean {
  const nodes = problems.map(({ path }) => nodeAt(document, path).node).filter((node) => expanded.has(node as Scalar));
  const spelled = (nodes as Scalar<unknown>[]).filter(({ value }) =>
    /^(-?(0|[1-9]\d*)(\.\d+)?|true|false)$/.test(String(value)),
  );
  for (const node of spelled) node.value = JSON.parse(String(node.value));
  return spelled.length > 0;
}

/** The deepest node that exists along a path, and its key. */
function nodeAt(document: Document, path: Path): { node: unknown; key?: unknown; whole: boolean } {
  let node: unknown = document.contents;
  let key: unknown;
  for (const step of path) {
    if (isAlias(node)) node = node.resolve(document);
    const pair = isMap(node)
      ? node.items.find((item) => isScalar(item.key) && String(item.key.value) === String(step))
      : undefined;
    const child = isSeq(node) ? node.items[Number(step)] : pair?.value;
    if (child === undefined) return { node, key, whole: false };
    [node, key] = [child, pair?.key];
  }
  return { node, key, whole: true };
}

function offsetOf(document: Document, { path, atKey }: Problem): number {
  const { node, key, whole } = nodeAt(document, path);
  const chosen = [atKey || !whole ? key : undefined, node, key].find(isNode);
  return chosen?.range?.[0] ?? 0;
}
