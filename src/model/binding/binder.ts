import type { Payer } from '../../codecs/image.js';
import type { ModelSettings } from '../../config/model-schema.js';
import { andThen, type Soon } from '../../core/concurrency.js';
import { isFloat } from '../../core/datatype.js';
import { badRequest, GatewayError, quote, quoteAll } from '../../core/errors.js';
import type { InferRequest, InferResponse, Payload, RequestedOutput, UnboundRequest } from '../../core/inference.js';
import { OWN_PROTOCOL } from '../../core/inference.js';
import { JsonNumber, type JsonObject } from '../../core/json.js';
import type { Traits } from '../../core/replica.js';
import { moveAxis } from '../../core/rows.js';
import { sigmoidOf } from '../../core/scores.js';
import type { OutputSpec, Signature } from '../../core/signature.js';
import type { Tensor } from '../../core/tensor.js';
import { dialectNamed } from '../../protocols/derived.js';
import type { CallerTraits } from '../../protocols/descriptor.js';
import { rowCountOf } from '../batching/key.js';
import { type BoundInputs, bindInputs } from './inputs.js';
import { bindOutputs, selectOutputs, unknownOutput, withPlainCells } from './outputs.js';
import { classify, labelMaps, type Ranking } from './ranking.js';

/** Fits one model's requests to its backend, and the backend's replies to the caller. */
export class Binder {
  constructor(
    /** The backend's name for the model. */
    private readonly model: string,
    private readonly settings: ModelSettings,
    private readonly traits: Traits,
    private readonly ranking: Ranking,
  ) {}

  /** With `asSent`, the tensors of a caller of the backend's own protocol are not fitted to the signature. */
  request(
    unbound: UnboundRequest,
    payload: Payload,
    known: Signature,
    payer?: Payer,
    asSent = false,
  ): Soon<InferRequest> {
    const { traits } = this;
    const { sendAs, image, audio } = this.settings;
    const native = unbound.protocol === traits.protocol;
    const signature = asSent ? { ...known, inputs: [] } : known;
    const bound = bindInputs(payload, { signature, traits, native, sendAs, image, audio, payer });
    return andThen(bound, (inputs) => this.#requestWith(inputs, unbound, payload, signature));
  }

  #requestWith(
    { inputs, table, item }: BoundInputs,
    unbound: UnboundRequest,
    payload: Payload,
    signature: Signature,
  ): InferRequest {
    const { traits, settings } = this;
    const { sendAs } = settings;
    const native = unbound.protocol === traits.protocol;
    // With no signature the model sees the caller's own layout, so that is kept.
    const keepsForm = native && signature.inputs.length === 0;
    const keepsName = native && inputs.length === 1 && inputs[0]!.name === payload.inputs[0]?.name;
    const request: { -readonly [Key in keyof InferRequest]: InferRequest[Key] } = {
      model: this.model,
      operation: unbound.operation,
      version: traits.versions ? unbound.version : undefined,
      label: unbound.label,
      signatureName: payload.signatureName,
      session: unbound.session,
      signature,
      id: payload.id,
      inputs,
      table,
      item,
      outputs: this.#outputsToAsk(payload, signature),
      parameters: this.#parameters(payload, native ? [] : callerTraits(unbound).serverHints),
      form: keepsForm ? payload.form : undefined,
      named: keepsForm || keepsName ? payload.named : undefined,
      index: native ? payload.index : undefined,
      extras: native ? payload.extras : undefined,
      maxRows: signature.maxRows,
      formIsGuess: false,
      likeness: undefined,
    };
    request.formIsGuess = request.form === undefined && sendAs === undefined;
    request.form ??= sendAs ?? traits.defaultForm?.(request);
    if (traits.oneRowPerCall?.(request)) {
      request.maxRows = 1;
      // An item goes to a handler as it is, and with no signature nothing says that its one key can be spared.
      if (signature.inputs.length === 0) request.named = payload.named;
    } else if (settings.batching) request.likeness = traits.likenessOf?.(request);
    return request;
  }

  reply(unbound: UnboundRequest, payload: Payload, request: InferRequest, response: InferResponse): InferResponse {
    const { topK, sigmoid, outputs: declared } = this.settings;
    const specs = request.signature.outputs;
    const native = unbound.protocol === this.traits.protocol;
    if (native && response.relay) return response;

    const wanted = this.#wanted(payload);
    const { readsMetadata, needsTensors } = callerTraits(unbound);
    const ranks = topK !== undefined && !readsMetadata;
    // Row text goes back to a caller of the backend's own protocol just as the backend wrote it.
    const isUntouched = native && !wanted && !ranks && !sigmoid && !declared && !needsTensors;
    let answer = isUntouched ? response : bindOutputs(response, specs, native);
    if (!native && !(readsMetadata && specs.length > 0)) answer = withPlainCells(answer, response.table ?? false);
    if (wanted && !this.traits.selectsOutputs) answer = selectOutputs(answer, wanted);
    if (payload.outputs?.some(({ parameters }) => parameters))
      answer = this.#classified(answer, payload.outputs, request);
    if (ranks) return this.#ranked(answer, topK, request);
    if (!sigmoid || topK !== undefined) return answer;
    const scores = scoresIn(answer, specs, 'sigmoid');
    return { ...answer, outputs: answer.outputs.map((output) => (output === scores ? sigmoidOf(output) : output)) };
  }

  #wanted({ outputs }: Payload): readonly RequestedOutput[] | undefined {
    return outputs ?? this.settings.defaultOutputs?.map((name) => ({ name }));
  }

  /** The outputs to ask the backend for, under its names for them. */
  #outputsToAsk(payload: Payload, signature: Signature): readonly RequestedOutput[] | undefined {
    // A backend with labels of its own classifies best, unless the config has labels too.
    const backendClassifies = !this.ranking.labels && signature.server?.extensions.includes('classification');
    const asked = this.#wanted(payload)?.map(({ name, parameters }) => {
      const spec = signature.outputs.find((output) => output.name === name);
      // MLServer takes the names of a model's methods, which its metadata need not list.
      if (
        !spec &&
        signature.platform &&
        !signature.advisory &&
        this.traits.selectsOutputs &&
        signature.outputs.length > 0
      ) {
        throw unknownOutput(name, signature.outputs);
      }
      const rest = new Map(parameters);
      if (classesOf(parameters) !== undefined && !backendClassifies) rest.delete('classification');
      return { name: spec?.from ?? name, parameters: rest.size > 0 ? rest : undefined };
    });
    return this.traits.selectsOutputs ? asked : undefined;
  }

  #parameters({ parameters }: Payload, dropped: readonly string[] = []): JsonObject | undefined {
    if (!parameters) return undefined;
    const own = new Map([...parameters].filter(([key]) => !dropped.includes(key) || this.traits.hints?.includes(key)));
    if (own.size === 0) return undefined;
    if (this.traits.parameters) return own;
    throw new GatewayError(
      'not_implemented',
      `the model's backend has no way to take parameters; leave out ${quoteAll([...own.keys()])}`,
    );
  }

  #classified(response: InferResponse, requested: readonly RequestedOutput[], request: InferRequest): InferResponse {
    if (request.outputs?.some(({ parameters }) => classesOf(parameters) !== undefined)) return response;
    const asked = new Map(requested.map(({ name, parameters }) => [name, parameters]));
    const outputs = response.outputs.map((output) => {
      const k = classesOf(asked.get(output.name));
      return k === undefined ? output : classify(output, k, this.#rankingOf(output, request));
    });
    return { ...response, outputs };
  }

  #ranked(response: InferResponse, k: number, request: InferRequest): InferResponse {
    const given = scoresIn(response, request.signature.outputs, 'topK');
    const { shape: declared, rowAxis } = request.signature.outputs.find(({ name }) => name === given.name) ?? {};
    // Classes lie along the last axis that is not the rows'.
    const output = rowAxis && rowAxis === given.shape.length - 1 ? moveAxis(given, rowAxis, 0) : given;
    const { shape } = output;
    // A vector is one score for each row, or else the classes of a model without a batch axis.
    const isScorePerRow = shape.length === 1 && shape[0] === rowCountOf(request) && (declared?.[0] ?? -1) === -1;
    const scores =
      shape.length > 1 ? output : { ...output, shape: isScorePerRow ? [shape[0]!, 1] : [1, output.data.length] };
    return {
      ...response,
      outputs: [labelMaps(scores, k, this.#rankingOf(output, request))],
      table: false,
      form: undefined,
    };
  }

  /** The config's labels, or else the model's own. */
  #rankingOf({ name }: Tensor, { signature }: InferRequest): Ranking {
    return {
      ...this.ranking,
      labels: this.ranking.labels ?? signature.outputs.find((spec) => spec.name === name)?.labels,
    };
  }
}

/** The first output of floats, passing over constants where there is another. */
function scoresIn({ outputs }: InferResponse, specs: readonly OutputSpec[], key: string): Tensor {
  const floats = outputs.filter(({ datatype }) => isFloat(datatype));
  const scores = floats.find(({ name }) => !specs.find((spec) => spec.name === name)?.shared) ?? floats[0];
  if (!scores) throw new GatewayError('bad_reply', `the model has ${key} set, but gave no output of floats to rank`);
  return scores;
}

function classesOf(parameters: JsonObject | undefined): number | undefined {
  const k = parameters?.get('classification');
  if (k === undefined) return undefined;
  if (k instanceof JsonNumber && k.isInteger && k.value >= 0) return k.value === 0 ? undefined : k.value;
  throw badRequest(`${quote('classification')} must be the number of classes to return`);
}

function callerTraits({ protocol, message }: UnboundRequest): CallerTraits {
  // The gateway's own calls want a model's tensors as its metadata has them.
  const traits = dialectNamed(protocol)?.traits ?? { readsMetadata: protocol === OWN_PROTOCOL };
  // Only gRPC has no message to relay, and its replies are typed in every protocol.
  return message ? traits : { ...traits, needsTensors: true };
}
