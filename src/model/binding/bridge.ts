import type { ModelSettings } from '../../config/model-schema.js';
import { andThen, recovering, type Soon } from '../../core/concurrency.js';
import { isVerdict } from '../../core/errors.js';
import type { InferRequest, InferResponse, Payload, UnboundRequest } from '../../core/inference.js';
import type { Traits } from '../../core/replica.js';
import type { Context, Service } from '../../core/service.js';
import type { Signature } from '../../core/signature.js';
import { Binder } from './binder.js';
import type { Ranking } from './ranking.js';
import { RowLayout } from './rows.js';
import { selectorOf } from './selector.js';
import type { Signatures } from './signatures.js';

export interface BindOptions {
  readonly name: string;
  readonly settings: ModelSettings;
  readonly traits: Traits;
  readonly signatures: Signatures;
  readonly ranking: Ranking;
}

/** The way of a request that is decoded and fitted to the model's signature, as any caller of another protocol's is. */
export class Bridge {
  readonly binder: Binder;
  readonly #rows = new RowLayout();

  constructor(
    private readonly options: BindOptions,
    private readonly next: Service,
  ) {
    const { name, settings, traits, ranking } = options;
    this.binder = new Binder(settings.upstreamModel ?? name, settings, traits, ranking);
  }

  readonly call: Service<UnboundRequest> = async (unbound, context) => {
    const decoding = unbound.payload();
    const payload = decoding instanceof Promise ? await decoding : decoding;
    const binding = this.bind(unbound, payload, context);
    const request = binding instanceof Promise ? await binding : binding;
    return this.#answer(unbound, payload, request, await this.next(request, context), context);
  };

  bind(unbound: UnboundRequest, payload: Payload, context: Context): Soon<InferRequest> {
    const { signatures } = this.options;
    const { version, label } = unbound;
    const selector = selectorOf({ version, label, signatureName: payload.signatureName }, this.options);
    const bindTo = (signature: Signature) => this.binder.request(unbound, payload, signature, context);
    const onceMore = async (error: unknown): Promise<InferRequest> => {
      const fresh = isVerdict(error) && (await signatures.refresh(selector));
      if (!fresh) throw error;
      return bindTo(fresh);
    };
    return andThen(signatures.get(selector), (signature) => recovering(() => bindTo(signature), onceMore));
  }

  async send(
    unbound: UnboundRequest,
    payload: Payload,
    request: InferRequest,
    context: Context,
  ): Promise<InferResponse> {
    return this.#answer(unbound, payload, request, await this.next(request, context), context);
  }

  #answer(
    unbound: UnboundRequest,
    payload: Payload,
    request: InferRequest,
    response: InferResponse,
    context: Context,
  ): Soon<InferResponse> {
    const native = unbound.protocol === this.options.traits.protocol;
    const answerTo = (asked: InferRequest, reply: InferResponse) =>
      this.binder.reply(unbound, payload, asked, asked.relay && reply.read ? reply.read() : reply);
    const answer = answerTo(request, response);
    if (native && answer.relay) return answer;
    // To a caller of its own protocol, a backend's layout is what that caller would have got directly.
    const byRow = native && !this.options.settings.outputs ? undefined : payload.byRow;
    if (!request.item && !byRow) return this.#rows.observe(request, answer);
    const ask = async (other: InferRequest) => answerTo(other, await this.next(other, context));
    return this.#rows.arrange(request, answer, byRow, ask);
  }
}
