import { randomUUID } from 'node:crypto';
import type { ModelSettings } from '../../config/model-schema.js';
import { lazily } from '../../core/concurrency.js';
import { GatewayError } from '../../core/errors.js';
import type { InferRequest, InferResponse } from '../../core/inference.js';
import type { Json } from '../../core/json.js';
import type { Layer, Trace } from '../../core/service.js';
import { needing } from '../../core/service.js';
import type { Signature } from '../../core/signature.js';
import type { Flaw } from '../../model/batching/evidence.js';
import { rowFlaw } from '../../model/batching/evidence.js';
import { batchKey, rowsOf } from '../../model/batching/key.js';
import { mergeRequests, sliceResponse } from '../../model/batching/merge.js';
import { mergeSignature } from '../../model/binding/signatures.js';
import type { Model } from '../../model/model.js';
import { assembleModel } from '../../model/stack.js';
import { readItem } from '../../protocols/shared/json/instances.js';
import type { Status } from '../../runtime/call.js';
import type { Runtime } from '../../runtime/runtime.js';

/** The reply to a merged call cannot be dealt out to its callers. */
export class Unsplittable extends Error {
  constructor(readonly flaw: Flaw) {
    super(flaw);
  }
}

/** A row that the model accepts, and what came of it. */
export interface Sample {
  readonly row: Json;
  /** As the batcher would get it. */
  readonly request: InferRequest;
  /** Rows may share a call where this is equal. */
  readonly key: string;
  /** Its part of the backend's reply. */
  readonly reply: InferResponse;
  /** As its caller gets that. */
  readonly answer: InferResponse;
}

/** A model on its own stack, with no cache, fallback, shadow or ranking, and with the batcher's choices made here. */
export class Subject {
  readonly #model: Model;
  readonly #standIns = new WeakMap<Trace, Layer>();

  constructor(
    private readonly runtime: Runtime,
    private readonly name: string,
    readonly settings: ModelSettings,
    readonly signature: Signature,
  ) {
    const { env, deployment } = runtime;
    const bare = {
      ...settings,
      cache: undefined,
      fallback: undefined,
      topK: undefined,
      sigmoid: false,
    };
    this.#model = assembleModel(
      name,
      { ...bare, maxQueue: Infinity, maxQueueSize: Infinity },
      {
        env,
        upstream: deployment.upstreams.get(settings.backend!),
        modelOf: (other) => deployment.models.get(other)!,
        batcher: needing(
          'rows',
          (next) => (request, context) => this.#standIns.get(context.trace)!(next)(request, context),
        ),
      },
    );
  }

  /** The same model, as it would be with these keys in its config. */
  with(changes: Partial<ModelSettings>): Subject {
    const settings = { ...this.settings, ...changes };
    return new Subject(this.runtime, this.name, settings, mergeSignature(settings, this.signature));
  }

  /** How many requests like this one the batcher may put in a call. */
  capacity(request: InferRequest): number {
    if (rowsOf(request) !== 1) return 1;
    return Math.min(request.maxRows ?? Infinity, this.settings.batching?.maxRows ?? Infinity);
  }

  ready(): Promise<boolean> {
    return this.#model.ready();
  }

  alone(row: Json): Promise<Sample> {
    return this.#ask(row, (next) => next);
  }

  /** Sends rows of one key as one call, and gives each its part of the reply. */
  together(rows: readonly Json[]): Promise<Sample[]> {
    const members: InferRequest[] = [];
    let arrived = 0;
    let share: (reply: Promise<InferResponse>) => void;
    const shared = new Promise<InferResponse>((resolve) => {
      share = resolve;
    });
    const join =
      (at: number): Layer =>
      (next) =>
      async (request, context) => {
        members[at] = request;
        if (++arrived === rows.length) share(next(mergeRequests(members, randomUUID()), context));
        const reply = await shared;
        const flaw = rowFlaw(reply, request.signature, rows.length);
        if (flaw) throw new Unsplittable(flaw);
        return sliceResponse(reply, request.signature, at, at + 1);
      };
    return Promise.all(rows.map((row, at) => this.#ask(row, join(at))));
  }

  async #ask(row: Json, standIn: Layer): Promise<Sample> {
    const payload = lazily(() => ({ ...readItem(row), freeForm: true }));
    let seen: Omit<Sample, 'answer'> | undefined;
    const { outcome } = await this.runtime.handle<Status & { outcome: Sample | GatewayError }>({
      header: () => undefined,
      isOpen: () => true,
      answer: async (call) => {
        this.#standIns.set(call.trace, (next) => async (request, context) => {
          // Whatever follows is a call by which a layer above proves an axis.
          if (seen) return next(request, context);
          const reply = await standIn(next)(request, context);
          seen = { row, request, key: batchKey(request, context), reply };
          return reply;
        });
        const answer = await call.infer(this.#model, { protocol: 'json', operation: 'predict', size: 0, payload });
        return { status: 200, headers: {}, outcome: { ...seen!, answer } };
      },
      refuse: (error) => ({ status: error.status, headers: {}, outcome: error }),
    });
    if (outcome instanceof GatewayError) throw outcome.code === 'internal' ? outcome.cause : outcome;
    return outcome;
  }
}
