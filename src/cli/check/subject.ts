import { randomUUID } from 'node:crypto';
import type { Upstream } from '../../backends/upstream.js';
import type { ModelSettings } from '../../config/model-schema.js';
import { Cancellation } from '../../core/cancellation.js';
import { systemClock } from '../../core/clock.js';
import { GatewayError } from '../../core/errors.js';
import type { InferRequest, InferResponse } from '../../core/inference.js';
import type { Json } from '../../core/json.js';
import type { Context, Service } from '../../core/service.js';
import type { Signature } from '../../core/signature.js';
import { type Flaw, rowFlaw } from '../../model/batching/evidence.js';
import { batchKey, rowsOf } from '../../model/batching/key.js';
import { mergeRequests, sliceResponse } from '../../model/batching/merge.js';
import { padLengths, padRows } from '../../model/batching/padding.js';
import { Binder } from '../../model/binding/binder.js';
import { mergeSignature } from '../../model/binding/signatures.js';
import { readItem } from '../../protocols/shared/json/instances.js';

/** The reply to a merged call cannot be dealt out to its callers. */
export class Unsplittable extends Error {
  constructor(readonly flaw: Flaw) {
    super(flaw);
  }
}

/** A model as the batcher sees it: bound and padded as ever, but with no queue, cache, fallback or shadow. */
export class Subject {
  readonly #binder: Binder;
  readonly #backend: Service;

  constructor(
    private readonly name: string,
    readonly settings: ModelSettings,
    readonly signature: Signature,
    private readonly upstream: Upstream,
  ) {
    const { traits, replica } = upstream;
    const { upstreamModel = name, batching, timeout } = settings;
    this.#binder = new Binder(upstreamModel, settings, traits, { softmax: false });
    const timed = withTimeout(replica.infer, timeout);
    this.#backend = batching?.fixedRows ? padRows(batching.fixedRows)(timed) : timed;
  }

  /** The same model, as it would be with these `inputs` in its config. */
  declaring(inputs: ModelSettings['inputs']): Subject {
    const settings = { ...this.settings, inputs };
    return new Subject(this.name, settings, mergeSignature(settings, this.signature), this.upstream);
  }

  bind(row: Json): Promise<InferRequest> {
    const payload = { ...readItem(row), freeForm: true };
    const unbound = { protocol: 'json', operation: 'predict', size: 0, payload: async () => payload } as const;
    return this.#binder.request(unbound, payload, this.signature);
  }

  /** How many requests like this one the batcher may put in a call. */
  capacity(request: InferRequest): number {
    if (rowsOf(request) !== 1) return 1;
    return Math.min(request.maxRows ?? Infinity, this.settings.batching?.maxRows ?? Infinity);
  }

  unpadded(request: InferRequest): Promise<InferResponse> {
    return this.#backend(request, newContext());
  }

  alone(request: InferRequest): Promise<InferResponse> {
    return this.#padded(this.#backend)(request, newContext());
  }

  /** Requests may share a call where this is equal. */
  async keyOf(request: InferRequest): Promise<string> {
    let key = '';
    await this.#padded(async (padded, context) => {
      key = batchKey(padded, context);
      return { outputs: [] };
    })(request, newContext());
    return key;
  }

  async isPadded(request: InferRequest): Promise<boolean> {
    return (await this.keyOf(request)) !== batchKey(request, newContext());
  }

  /** Sends one-row requests of one key as one call, and gives each its part of the reply. */
  together(requests: readonly InferRequest[]): Promise<InferResponse[]> {
    const members: InferRequest[] = [];
    // The padding passes each request on at once, so by the next tick all are here.
    const shared = Promise.resolve().then(async () => {
      const response = await this.#backend(mergeRequests(members, randomUUID()), newContext());
      const flaw = rowFlaw(response, this.signature, members.length);
      if (flaw) throw new Unsplittable(flaw);
      return response;
    });
    const join = this.#padded(async (request) => {
      const row = members.push(request) - 1;
      return sliceResponse(await shared, this.signature, row, row + 1);
    });
    return Promise.all(requests.map((request) => join(request, newContext())));
  }

  #padded(next: Service): Service {
    const padding = this.settings.batching?.padding;
    return padding ? padLengths(padding)(next) : next;
  }
}

/** Whether a failure may be down to what was sent, as opposed to a backend that is not there. */
export function isRefusal(error: unknown): error is GatewayError {
  const absent = ['unreachable', 'unavailable', 'deadline', 'not_found', 'unauthenticated', 'forbidden'];
  return error instanceof GatewayError && !absent.includes(error.code);
}

export function ignoreRefusal(error: unknown): undefined {
  if (!isRefusal(error)) throw error;
  return undefined;
}

function newContext(): Context {
  const trace = { requestId: randomUUID() };
  return {
    cancellation: new Cancellation(),
    deadline: Infinity,
    header: () => undefined,
    forwarded: {},
    scope: '',
    trace,
  };
}

function withTimeout(next: Service, ms: number): Service {
  return (request, context) =>
    new Promise((resolve, reject) => {
      const stopTimer = systemClock.after(ms, () => {
        const late = new GatewayError('deadline', `the model did not answer within ${ms} ms`);
        reject(late);
        context.cancellation.cancel(late);
      });
      next(request, context).then(resolve, reject).finally(stopTimer);
    });
}
