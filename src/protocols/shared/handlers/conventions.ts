import { GatewayError, quote, unreadable } from '../../../core/errors.js';
import type { Payload } from '../../../core/inference.js';
import type { HttpRequest } from '../../../core/message.js';
import { NO_SIGNATURE, type Signature } from '../../../core/signature.js';
import { isColumn } from '../../../core/table.js';
import type { Tensor } from '../../../core/tensor.js';
import type { RoutedMessage } from '../../http.js';

// TorchServe, DJL and SageMaker fix no body: a handler decides what one means. Here the model's signature decides.

/** What handlers call their one input, whatever the model calls it. */
const STOCK_NAMES = ['data', 'body', 'inputs', 'features'];

const ROUTING_PARAMETERS = ['model_name', 'model_version'];

/** A backend that cannot be asked is reported when the call is bound, where a fallback can still take it. */
export function signatureOf({ model }: RoutedMessage): Promise<Signature> {
  return model.signature().catch(() => NO_SIGNATURE);
}

/** Takes a stock name off a lone input, so that it binds to a model's only input. */
export async function withoutStockName(payload: Payload, routed: RoutedMessage): Promise<Payload> {
  const [input] = payload.inputs;
  if (payload.inputs.length !== 1 || !STOCK_NAMES.includes(input!.name)) return payload;
  const { inputs: specs } = await signatureOf(routed);
  if (specs.length !== 1) return payload;
  return { ...payload, inputs: [{ ...input!, name: '' }], named: undefined, table: undefined };
}

/** Whether a lone array is one row of what the model takes, such as `[4]` for `[-1,4]` or for four columns. */
export async function isOneRow(inputs: readonly Tensor[], routed: RoutedMessage): Promise<boolean> {
  if (inputs.length !== 1 || inputs[0]!.datatype === 'BYTES') return false;
  const rank = inputs[0]!.shape.length;
  const { inputs: specs, table } = await signatureOf(routed);
  if (specs.length > 1) return table === true && rank === 1;
  const declared = specs[0]?.shape;
  return declared?.length === rank + 1 && !(rank === 1 && isColumn(declared));
}

/** Runs a reader whose refusal is not final, since a handler of the caller's own protocol may take the body. */
export async function leniently<T>(read: () => T | Promise<T>): Promise<T> {
  try {
    return await read();
  } catch (error) {
    const refused = error instanceof GatewayError && ['bad_request', 'unsupported_media'].includes(error.code);
    throw refused ? unreadable(error.message, error.code) : error;
  }
}

/** These servers hand query pairs to the handler, for which a tensor model has no place. */
export function queryInputOf(query: string | undefined): string | undefined {
  return query ? [...new URLSearchParams(query).keys()].find((key) => !ROUTING_PARAMETERS.includes(key)) : undefined;
}

export function refuseQueryInputs({ query }: HttpRequest): void {
  const name = queryInputOf(query);
  if (name !== undefined) throw unreadable(`the query parameter ${quote(name)} cannot reach this model; remove it`);
}
