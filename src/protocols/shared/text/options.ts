import { booleanAt, countAt, field, oneOf, stringAt } from '../../../codecs/json/fields.js';
import { GatewayError } from '../../../core/errors.js';
import type { JsonObject } from '../../../core/json.js';
import { JsonNumber } from '../../../core/json.js';
import type { Activation } from '../../../core/signature.js';
import { ACTIVATIONS } from '../../../core/signature.js';
import type { CallerTraits } from '../../descriptor.js';

/** The request parameters that a text model takes, in any protocol. */
export interface TextOptions {
  readonly truncate?: boolean;
  readonly truncation_direction?: 'left' | 'right';
  /** For each `text`, before it is paired with its query. */
  readonly max_text_tokens?: number;
  readonly prompt_name?: string;
  readonly normalize?: boolean;
  readonly activation?: Activation;
}

/** Those that only a text model has a use for, and any other may go without. */
export const TEXT_HINTS = ['truncate', 'truncation_direction', 'max_text_tokens', 'normalize', 'activation'] as const;

/** They get a model's own scores, and rank those themselves. */
export const TEXT_CALLERS: CallerTraits = { readsMetadata: true, needsTensors: true, serverHints: TEXT_HINTS };

export const activationAt = oneOf(...ACTIVATIONS);

/** The options that TEI and Hugging Face's payloads have under the same names. */
export function readingOptions(json: JsonObject | undefined): TextOptions {
  return {
    truncate: field(json, 'truncate', booleanAt),
    truncation_direction: field(json, 'truncation_direction', oneOf('left', 'right')),
    prompt_name: field(json, 'prompt_name', stringAt),
  };
}

export function optionsIn(parameters: JsonObject | undefined): TextOptions {
  return {
    max_text_tokens: field(parameters, 'max_text_tokens', countAt),
    normalize: field(parameters, 'normalize', booleanAt),
    activation: field(parameters, 'activation', activationAt),
    ...readingOptions(parameters),
  };
}

export function asParameters(options: TextOptions): JsonObject | undefined {
  const given = Object.entries(options).filter(([, value]) => value !== undefined);
  if (given.length === 0) return undefined;
  return new Map(given.map(([key, value]) => [key, typeof value === 'number' ? new JsonNumber(String(value)) : value]));
}

/** For a backend whose protocol cannot say these. */
export function refuseOptions(protocol: string, options: TextOptions): void {
  const { truncate, truncation_direction: direction, ...rest } = options;
  const unmet = {
    truncate: truncate ? undefined : truncate,
    truncation_direction: direction === 'left' ? direction : undefined,
    ...rest,
  };
  const [key, value] = Object.entries(unmet).find(([, each]) => each !== undefined) ?? [];
  if (key === undefined) return;
  throw new GatewayError(
    'not_implemented',
    `the model's ${protocol} backend cannot honour ${key}: ${value}; leave it out`,
  );
}
