import type { ModelSettings } from '../../config/model-schema.js';
import { BINDING_KEYS } from '../../config/model-schema.js';
import { isFloat } from '../../core/datatype.js';
import { GatewayError, quote } from '../../core/errors.js';
import {
  type InferRequest,
  type InferResponse,
  isStateful,
  type Payload,
  type UnboundRequest,
} from '../../core/inference.js';
import type { Traits } from '../../core/replica.js';
import { commonRows } from '../../core/rows.js';
import type { BoundLayer, Context, Service } from '../../core/service.js';
import { stack } from '../../core/service.js';
import type { Selector, Signature } from '../../core/signature.js';
import { sameShape } from '../../core/tensor.js';
import { Binder } from './binder.js';
import type { Ranking } from './ranking.js';
import type { Signatures } from './signatures.js';

export interface BindOptions {
  readonly name: string;
  readonly settings: ModelSettings;
  readonly traits: Traits;
  readonly signatures: Signatures;
  readonly ranking: Ranking;
}

/** Turns a call as it arrived into one for the backend: relayed where nothing needs its values, else parsed and bound. */
export function bind(
  options: BindOptions,
  layers: readonly (BoundLayer | undefined)[],
  backend: Service,
): Service<UnboundRequest> {
  const { name, settings, traits, signatures, ranking } = options;
  const model = settings.upstreamModel ?? name;
  const binder = new Binder(model, settings, traits, ranking);
  const next = stack(layers, backend);
  const needsValues = BINDING_KEYS.some((key) => settings[key]) || layers.some((layer) => layer?.needsValues);

  async function bound(unbound: UnboundRequest, payload: Payload): Promise<InferRequest> {
    const { version, label } = unbound;
    const selector = selectorOf({ version, label, signatureName: payload.signatureName }, options);
    const signature = await signatures.get(selector);
    try {
      return await binder.request(unbound, payload, signature);
    } catch (error) {
      const fresh = await signatures.refresh(selector);
      if (!fresh) throw error;
      return binder.request(unbound, payload, fresh);
    }
  }

  function relay(unbound: UnboundRequest, signature: Signature, context: Context): Promise<InferResponse> {
    const { operation, message } = unbound;
    const request = { model, operation, ...selectorOf(unbound, options), signature, inputs: [], relay: message };
    return next(request, context);
  }

  /** The backend refused a relayed body. Binding it now gives a clearer error, or a request that it will take. */
  async function secondOpinion(
    unbound: UnboundRequest,
    refusal: GatewayError,
    context: Context,
  ): Promise<InferResponse> {
    let payload: Payload;
    let request: InferRequest;
    try {
      payload = await unbound.payload();
      request = await bound(unbound, payload);
    } catch (error) {
      throw error instanceof GatewayError && error.status === 400 && !error.relayable ? error : refusal;
    }
    if (isStateful(request) || !wasMended(payload, request)) throw refusal;
    return binder.reply(unbound, payload, request, await next(request, context));
  }

  return async (unbound, context) => {
    const { operation, message } = unbound;
    if (!traits.operations.includes(operation)) {
      throw new GatewayError('not_implemented', `the backend of ${quote(name)} has no ${operation} operation`);
    }
    const mayRelay = message !== undefined && unbound.protocol === traits.protocol && traits.canRelay !== undefined;
    if (mayRelay && !needsValues) {
      const signature = await signatures.get(selectorOf(unbound, options));
      if (traits.canRelay!(message, signature, model !== name)) {
        return relay(unbound, signature, context).catch((error: unknown) => {
          if (!blamesInput(error)) throw error;
          return secondOpinion(unbound, error, context);
        });
      }
    }
    let payload: Payload;
    try {
      payload = await unbound.payload();
    } catch (error) {
      if (!(mayRelay && error instanceof GatewayError && error.relayable)) throw error;
      return relay(unbound, await signatures.get(selectorOf(unbound, options)), context);
    }
    const request = await bound(unbound, payload);
    return binder.reply(unbound, payload, request, await next(request, context));
  };
}

/** Several servers answer a malformed body with a 422 or a 500. */
function blamesInput(error: unknown): error is GatewayError {
  return error instanceof GatewayError && [400, 422, 500].includes(error.reply?.status ?? 0);
}

/** Whether the backend would now get something other than what it refused. */
function wasMended({ inputs: sent }: Payload, { inputs, maxRows = Infinity, signature }: InferRequest): boolean {
  if (signature.inputs.length === 0) return false;
  if ((commonRows(inputs) ?? 0) > maxRows) return true;
  const byName = new Map(sent.map((tensor) => [tensor.name, tensor]));
  return inputs.some(({ name, datatype, shape, nulls }) => {
    const before = byName.get(name) ?? sent[0]!;
    // With no datatype on the wire, a cast shows only where it respells a value, such as 3.0 as 3.
    const wasCast = before.untyped ? isFloat(before.datatype) && !isFloat(datatype) : before.datatype !== datatype;
    return wasCast || !sameShape(before.shape, shape) || (before.nulls !== undefined && !nulls);
  });
}

/** The part of a selector that the backend knows about. The rest has to name what the model has anyway. */
export function selectorOf(
  { version, label, signatureName }: Selector,
  { name, settings, traits }: Pick<BindOptions, 'name' | 'settings' | 'traits'>,
): Selector {
  if (!traits.signatures && (label ?? signatureName) !== undefined) {
    const [kind, value] = label === undefined ? ['signature', signatureName!] : ['version label', label];
    throw new GatewayError('bad_request', `${quote(name)} has no ${kind} ${quote(value)}; leave it out`);
  }
  if (traits.versions) return { version, label, signatureName };
  if (version !== undefined && version !== settings.version && Number(version) !== Number(settings.version)) {
    throw new GatewayError('not_found', `${quote(name)} has no version ${quote(version)}, only ${settings.version}`);
  }
  return {};
}
