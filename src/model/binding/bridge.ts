import type { ModelSettings } from '../../config/model-schema.js';
import { isVerdict } from '../../core/errors.js';
import type { InferRequest, InferResponse, Payload, UnboundRequest } from '../../core/inference.js';
import type { Traits } from '../../core/replica.js';
import type { Context, Service } from '../../core/service.js';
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
    const payload = await unbound.payload();
    return this.send(unbound, payload, await this.bind(unbound, payload, context), context);
  };

  async bind(unbound: UnboundRequest, payload: Payload, context: Context): Promise<InferRequest> {
    const { signatures } = this.options;
    const { version, label } = unbound;
    const selector = selectorOf({ version, label, signatureName: payload.signatureName }, this.options);
    const known = signatures.get(selector);
    const signature = known instanceof Promise ? await known : known;
    try {
      return await this.binder.request(unbound, payload, signature, context);
    } catch (error) {
      if (!isVerdict(error)) throw error;
      const fresh = await signatures.refresh(selector);
      if (!fresh) throw error;
      return this.binder.request(unbound, payload, fresh, context);
    }
  }

  async send(
    unbound: UnboundRequest,
    payload: Payload,
    request: InferRequest,
    context: Context,
  ): Promise<InferResponse> {
    const response = await this.next(request, context);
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
