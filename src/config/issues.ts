import { z } from 'zod';
import type { Path } from './paths.js';
import { valueAt } from './paths.js';
import { type Problem, suggest } from './problems.js';
import { configSchema } from './schema.js';

type Issue = z.core.$ZodIssue;
type JsonSchema = z.core.JSONSchema.JSONSchema;

/** The config's JSON Schema, for editors, the reference page and suggestions. */
export function configJsonSchema(): JsonSchema {
  return { title: 'tensorgate config', ...z.toJSONSchema(configSchema, { io: 'input', target: 'draft-7' }) };
}

/** Puts zod's issues into the words of someone editing the file. Values are never quoted: they may be secrets. */
export function explainIssues(issues: readonly Issue[], config: unknown, base: Path = []): Problem[] {
  return issues.flatMap((issue): Problem[] => {
    const path = [...base, ...(issue.path as Path)];
    const value = valueAt(config, path);
    switch (issue.code) {
      case 'unrecognized_keys':
        return issue.keys.map((key) => ({
          path: [...path, key],
          atKey: true,
          message: `unknown key${suggest(key, keysAt(path, config))}`,
        }));
      case 'invalid_key':
        return [{ path, atKey: true, message: issue.issues[0]!.message }];
      case 'invalid_value':
        return [{ path, message: notAmong(value, issue.values.map(String)) }];
      case 'invalid_union': {
        if (path.at(-1) === 'type') return [{ path, message: notAmong(value, backendTypes()) }];
        // The branch that got past the value's type is the one that was meant.
        const meant = issue.errors.find((branch) => branch.every((each) => each.path.length > 0 || !isTypeIssue(each)));
        if (meant) return explainIssues(meant, config, path);
        const expected = issue.errors
          .flat()
          .flatMap((each) => (each.code === 'invalid_type' ? [kindOf(each.expected)] : []));
        const message = issue.message.startsWith('Invalid') ? `expected ${expected.join(', or ')}` : issue.message;
        return [{ path, message: value === undefined ? 'this key is required' : message }];
      }
      case 'invalid_type': {
        if (value === undefined) return [{ path, message: 'this key is required' }];
        const message = issue.message.startsWith('Invalid') ? `expected ${kindOf(issue.expected)}` : issue.message;
        return [{ path, message: value === null ? `has no value; ${message}` : message }];
      }
      default:
        return [{ path, message: issue.message.replace(/^Too (small|big): /, '') }];
    }
  });
}

function isTypeIssue({ code }: Issue): boolean {
  return code === 'invalid_type' || code === 'invalid_value';
}

const KINDS: Readonly<Record<string, string>> = {
  object: 'keys and values',
  record: 'keys and values',
  array: 'a list',
  int: 'a whole number',
  number: 'a number',
  string: 'text (put it in quotes)',
  boolean: 'true or false',
};

function kindOf(expected: string): string {
  return KINDS[expected] ?? expected;
}

function notAmong(value: unknown, known: readonly string[]): string {
  if (typeof value !== 'string') return `expected one of ${known.join(', ')}`;
  return `unknown value${suggest(value, known)}`;
}

function branchesOf(schema: unknown): JsonSchema[] {
  if (typeof schema !== 'object' || schema === null) return [];
  const { anyOf, oneOf } = schema as JsonSchema;
  return (anyOf ?? oneOf)?.flatMap(branchesOf) ?? [schema as JsonSchema];
}

function schemasAt(path: Path): JsonSchema[] {
  const child = (schema: JsonSchema, key: string | number) =>
    typeof key === 'number' ? schema.items : (schema.properties?.[key] ?? schema.additionalProperties);
  return path.reduce(
    (schemas, key) => schemas.flatMap((schema) => branchesOf(child(schema, key))),
    [configJsonSchema()],
  );
}

function typesOf(schema: JsonSchema): string[] {
  return branchesOf(schema.properties?.type).flatMap((type) => (type.enum ?? [type.const]).map(String));
}

function backendTypes(): string[] {
  return schemasAt(['backends', '']).flatMap(typesOf);
}

function keysAt(path: Path, config: unknown): string[] {
  const type = valueAt(config, [...path, 'type']);
  const fitting = schemasAt(path).filter(
    (schema) => !schema.properties?.type || typesOf(schema).includes(String(type)),
  );
  return fitting.flatMap((schema) => Object.keys(schema.properties ?? {}));
}
