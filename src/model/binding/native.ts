import { LRUCache } from 'lru-cache';
import { isFloat } from '../../core/datatype.js';
import { GatewayError, isVerdict, readingReply } from '../../core/errors.js';
import type { Carriage, InferRequest, InferResponse, Payload, UnboundRequest } from '../../core/inference.js';
import { isStateful } from '../../core/inference.js';
import { spend } from '../../core/memory/meter.js';
import { relayedHeaders } from '../../core/replica.js';
import { commonRows } from '../../core/rows.js';
import type { Context, Service } from '../../core/service.js';
import type { Signature } from '../../core/signature.js';
import { NO_SIGNATURE } from '../../core/signature.js';
import type { Tensor } from '../../core/tensor.js';
import { JSON_ROWS, sameShape } from '../../core/tensor.js';
import { tensorKey } from '../batching/key.js';
import type { BindOptions, Bridge } from './bridge.js';
import { selectorOf } from './selector.js';

/** What the config and the layers below have to see. */
export interface Needs {
  readonly inputs: boolean;
  readonly outputs: boolean;
  readonly rows: boolean;
}

/** The way of a request whose caller speaks the backend's protocol. */
export class NativePath {
  readonly #model: string;
  /** The outlines of typed requests that the server has refused as they were sent, and taken once they were bound. */
  readonly #mended = new LRUCache<string, true>({ max: 64, ttl: 60_000 });

  constructor(
    private readonly options: BindOptions,
    private readonly bridge: Bridge,
    private readonly next: Service,
    private readonly needs: Needs,
  ) {
    this.#model = options.settings.upstreamModel ?? options.name;
  }

  async call(unbound: UnboundRequest, context: Context): Promise<InferResponse> {
    const { options, needs } = this;
    const { message } = unbound;
    const signature = await options.signatures.get(selectorOf(unbound, options));
    if (unbound.operation === 'relay') return this.#relay(unbound, signature, context);
    const relays = (message && options.traits.relays?.(message, signature, this.#model !== options.name)) ?? 'never';
    if (relays !== 'never' && unbound.session !== undefined) return this.#relay(unbound, signature, context);

    const asSent = needs.inputs ? undefined : this.#asSent(unbound, signature, relays, context);
    if (asSent) return asSent.catch((error: unknown) => this.#secondOpinion(unbound, error, context));

    let payload: Payload | undefined;
    let request: InferRequest;
    try {
      payload = await unbound.payload();
      request = await this.bridge.bind(unbound, payload, context);
    } catch (error) {
      return this.#leaveToServer(unbound, payload, signature, relays !== 'never', error, context);
    }
    const carriage =
      needs.inputs && this.#isUnchanged(payload, request) ? this.#carriageOf(unbound, signature, relays) : undefined;
    if (carriage) {
      const answer = this.#carry(unbound, carriage, signature, context);
      return payload.form === 'csv'
        ? answer.catch((error: unknown) => this.#secondOpinion(unbound, error, context))
        : answer;
    }
    return this.bridge.send(unbound, payload, request, context);
  }

  /** Whether the config's inputs only describe this request, so that its own cells will do. */
  #isUnchanged({ inputs: sent, table, form, item }: Payload, bound: InferRequest): boolean {
    const { sendAs, batching } = this.options.settings;
    if (sendAs ?? batching?.padding ?? batching?.fixedRows) return false;
    // Only the gateway's own reading of CSV honours a declared type, and only a bound item is given rows.
    const isDeclared = bound.signature.inputs.some(
      ({ datatype, shape }) => (form === 'csv' && datatype) || (item && shape),
    );
    // Lines without a header are one matrix already, which is all that a lone input of no shape asks for.
    const [only, another] = bound.signature.inputs;
    const isMatrix = form === 'csv' && sent.every(({ name }) => name === '') && !another && !only?.shape;
    if (isMatrix && !isDeclared && bound.inputs.length === 1) return true;
    if (isDeclared || sent.length !== bound.inputs.length || !table !== !bound.table) return false;
    // The model takes a lone input under any name, so there is no need to change it.
    const isAnyName = (name: string) =>
      bound.signature.anyName && !bound.signature.inputs.some((spec) => spec.name === name);
    return bound.inputs.every(({ name, datatype, shape, mediaType }, at) => {
      const own = sent[at]!;
      const isSame = mediaType === JSON_ROWS || (own.datatype === datatype && sameShape(own.shape, shape));
      return isSame && (own.name === name || (sent.length === 1 && (own.name === '' || isAnyName(own.name))));
    });
  }

  #carriageOf({ message }: UnboundRequest, signature: Signature, relays: string): Carriage | 'whole' | undefined {
    const mayCarry = message && relays !== 'never' && !message.body.includes('sequence_id');
    const carriage = mayCarry ? this.options.traits.carry?.(message, signature) : undefined;
    // A reply to a whole body can be decoded only by what binding finds out about that body.
    return carriage === 'whole' && this.needs.outputs ? undefined : carriage;
  }

  /** Sends the caller's own bytes, cells or tensors. Undefined where binding the request changes nothing for the worse. */
  #asSent(
    unbound: UnboundRequest,
    signature: Signature,
    relays: string,
    context: Context,
  ): Promise<InferResponse> | undefined {
    const { needs } = this;
    if (relays === 'freely' && !needs.rows && !needs.outputs) return this.#relay(unbound, signature, context);
    const carriage = this.#carriageOf(unbound, signature, relays);
    if (carriage) return this.#carry(unbound, carriage, signature, context);
    if (!signature.advisory && signature.inputs.length > 0) return undefined;
    return Promise.resolve(unbound.payload()).then(
      (payload) =>
        this.#mended.size > 0 && this.#mended.has(outline(payload))
          ? this.bridge.call(unbound, context)
          : this.#unbound(unbound, payload, signature, context),
      (error: unknown) => this.#leaveToServer(unbound, undefined, signature, relays !== 'never', error, context),
    );
  }

  #request(unbound: UnboundRequest, signature: Signature, likeness: string | undefined, streams = false): InferRequest {
    const { operation, session, message: relay } = unbound;
    const { version, label } = selectorOf(unbound, this.options);
    return { model: this.#model, operation, version, label, session, signature, inputs: [], relay, streams, likeness };
  }

  /** Only a body that is known to hold nothing stateful is `cacheable`. */
  #relay(unbound: UnboundRequest, signature: Signature, context: Context, cacheable = false): Promise<InferResponse> {
    const { path, query, headers } = unbound.message!;
    const likeness = cacheable
      ? JSON.stringify([path, query, relayedHeaders(headers, this.options.traits)])
      : undefined;
    return this.next(this.#request(unbound, signature, likeness, unbound.streams), context);
  }

  async #carry(
    unbound: UnboundRequest,
    carriage: Carriage | 'whole',
    signature: Signature,
    context: Context,
  ): Promise<InferResponse> {
    if (carriage === 'whole') return this.#relay(unbound, signature, context, true);
    const { traits } = this.options;
    const { rows, likeness, write, read } = carriage;
    const isAlike = (some: readonly Tensor[]): boolean => {
      const part = traits.carry!({ ...unbound.message!, body: write(some).body }, signature);
      return typeof part === 'object' && part.likeness === likeness;
    };
    if (this.needs.outputs) {
      const payload = await Promise.resolve(unbound.payload()).catch((error: unknown) =>
        isVerdict(error) ? undefined : Promise.reject(error),
      );
      if (!payload) return this.#relay(unbound, signature, context);
      const bound = await this.bridge.binder.request(unbound, payload, signature, context, true);
      const carried = {
        relay: unbound.message,
        carriage: { write, isAlike },
        ...bound,
        inputs: rows,
        index: undefined,
        likeness,
      };
      return this.bridge.send(
        unbound,
        payload,
        payload.item ? await this.bridge.bind(unbound, payload, context) : carried,
        context,
      );
    }
    const request = {
      carriage: { write, read, isAlike },
      ...this.#request(unbound, NO_SIGNATURE, likeness),
      inputs: rows,
    };
    const response = await this.next(request, context);
    if (response.relay) return response;
    const relay = carriage.answer(response);
    const decode = () => readingReply(() => traits.readRelayed!(relay, { ...request, signature }, spend));
    return { outputs: [], relay, headers: response.headers, read: decode };
  }

  async #unbound(
    unbound: UnboundRequest,
    payload: Payload,
    signature: Signature,
    context: Context,
  ): Promise<InferResponse> {
    return this.bridge.send(
      unbound,
      payload,
      await this.bridge.binder.request(unbound, payload, signature, context, true),
      context,
    );
  }

  /** What the gateway cannot read or bind goes alone and untouched. Its own message is for when the server refuses too. */
  async #leaveToServer(
    unbound: UnboundRequest,
    payload: Payload | undefined,
    signature: Signature,
    mayRelay: boolean,
    objection: unknown,
    context: Context,
  ): Promise<InferResponse> {
    const isOpinion =
      isVerdict(objection) && !objection.final && (objection.origin === 'client' || objection.relayable);
    if (!isOpinion || (objection.code === 'too_large' && !objection.relayable) || !(mayRelay || payload))
      throw objection;
    // It throws for a value that the server would corrupt, which the first objection may have hidden.
    if (mayRelay) this.options.traits.carry?.(unbound.message!, signature);
    try {
      if (!mayRelay) return await this.#unbound(unbound, payload!, signature, context);
      if (!payload || !this.needs.outputs) return await this.#relay(unbound, signature, context);
      const request = { ...this.#request(unbound, signature, undefined), form: payload.form, item: payload.item };
      return await this.bridge.send(unbound, payload, request, context);
    } catch (refusal) {
      throw blamesInput(refusal) && !objection.relayable ? objection : refusal;
    }
  }

  /** The backend refused what was sent. Binding it now gives a clearer error, or a request that it will take. */
  async #secondOpinion(unbound: UnboundRequest, refusal: unknown, context: Context): Promise<InferResponse> {
    if (!blamesInput(refusal) || refusal.origin !== 'upstream') throw refusal;
    let payload: Payload;
    let request: InferRequest;
    try {
      payload = await unbound.payload();
      request = await this.bridge.bind(unbound, payload, context);
    } catch (error) {
      throw error instanceof GatewayError && error.status === 400 && !error.relayable ? error : refusal;
    }
    const maxRows = Math.min(request.maxRows ?? Infinity, this.options.settings.batching?.maxRows ?? Infinity);
    const isTooLong = (commonRows(request.inputs) ?? 0) > maxRows;
    const isWorthIt =
      refusal.code === 'unsupported_media' || (refusal.code === 'too_large' ? isTooLong : wasMended(payload, request));
    if (isStateful(request) || !isWorthIt) throw refusal;
    const answer = await this.bridge.send(unbound, payload, request, context).catch((error: unknown) => {
      throw blamesInput(error) ? refusal : error;
    });
    if (!payload.inputs.some(({ untyped }) => untyped)) this.#mended.set(outline(payload), true);
    return answer;
  }
}

function outline({ inputs, table }: Payload): string {
  return `${table} ${inputs.map((tensor) => `${tensorKey(tensor)} ${tensor.shape.slice(1)}`)}`.slice(0, 4096);
}

/** Several servers answer a malformed body with a 500. */
function blamesInput(error: unknown): error is GatewayError {
  return isVerdict(error) && ['bad_request', 'unsupported_media', 'too_large', 'model_failed'].includes(error.code);
}

/** Whether the backend would now get something other than what it refused. */
function wasMended({ inputs: sent, form }: Payload, { inputs, maxRows = Infinity, signature }: InferRequest): boolean {
  if (signature.inputs.length === 0) return false;
  // A spreadsheet's dialect of CSV leaves no trace in its columns.
  if (form === 'csv' || (commonRows(inputs) ?? 0) > maxRows) return true;
  const byName = new Map(sent.map((tensor) => [tensor.name, tensor]));
  return inputs.some(({ name, datatype, shape, nulls }) => {
    const before = byName.get(name) ?? sent[0];
    if (!before || (before.name !== name && before.name !== '')) return true;
    // With no datatype on the wire, a cast shows only where it respells a value, such as 3.0 as 3.
    const wasCast = before.untyped ? isFloat(before.datatype) && !isFloat(datatype) : before.datatype !== datatype;
    return wasCast || !sameShape(before.shape, shape) || (before.nulls !== undefined && !nulls);
  });
}
