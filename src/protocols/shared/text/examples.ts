import type { Writable } from '../../../codecs/json/write.js';
import type { TextTask } from '../../../core/signature.js';
import type { Layout } from '../examples/layouts.js';
import type { Schema } from '../examples/schemas.js';
import { anyOf, listOf, objectOf } from '../examples/schemas.js';
import { suitsTask } from './signatures.js';

export const TEXT: Schema = { type: 'string' };
export const TEXTS: Schema = anyOf([TEXT, listOf(TEXT)]);
export const VECTOR: Schema = listOf({ type: 'number' });

interface Sample {
  readonly model: string;
  readonly text: string;
  readonly query: string;
}

/** A body of a text protocol, for models of these tasks. */
export function textLayout(
  tasks: readonly TextTask[],
  properties: Readonly<Record<string, Schema>>,
  write: (sample: Sample) => Writable,
): Layout {
  const suits = suitsTask(...tasks);
  return {
    write(_, { model, inputs, signature }) {
      if (!suits(signature)) return undefined;
      const [first, ...rest] = inputs.map(({ data }) => String(data[0]));
      const isQueryLast = inputs[1]?.name === 'query';
      const [query, text = first!] = isQueryLast ? [rest[0]!, first] : [first!, rest[0]];
      return write({ model, query, text });
    },
    schema: (signature) => (suits(signature) ? objectOf(properties) : undefined),
  };
}
