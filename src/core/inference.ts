import type { Soon } from './concurrency.js';
import { JsonNumber, type JsonObject } from './json.js';
import type { HttpHeaders, HttpMessage, HttpReply, HttpRequest } from './message.js';
import type { Selector, Signature } from './signature.js';
import type { Tensor } from './tensor.js';
import { totalSize } from './tensor.js';

/** `relay` is for a route that the gateway does not translate, such as chat. It needs a backend of its own protocol. */
export type Operation = 'predict' | 'explain' | 'workflow' | 'classify' | 'regress' | 'feedback' | 'relay';

export interface RequestedOutput {
  readonly name: string;
  readonly parameters?: JsonObject;
}

/** What a frontend reads from a body: a V2 inference request, and the little that other protocols add to it. */
export interface Payload {
  readonly id?: string;
  readonly inputs: readonly Tensor[];
  readonly outputs?: readonly RequestedOutput[];
  readonly parameters?: JsonObject;
  readonly signatureName?: string;
  /** The inputs are a table's columns: in an order that the caller chose, or under JSON keys, which have none. */
  readonly table?: 'ordered' | 'keyed';
  /** The caller sent one item. Its tensors have been given a batch axis of 1, which its answer loses again. */
  readonly item?: boolean;
  /** The caller's own server would ignore inputs that the model does not take. */
  readonly ignoreExtraInputs?: boolean;
  /** The protocol lets rows be any JSON, so objects may be meant whole, for a model that takes one BYTES input. */
  readonly freeForm?: boolean;
  /** Its answer is laid out by row: always, or unless several outputs are better given whole under their names. */
  readonly byRow?: 'always' | 'usually';

  // The rest means something only to a backend of the caller's protocol, and is dropped on the way to any other.
  /** The protocol's name for the body's layout, such as `dataframe_split`. */
  readonly form?: string;
  /** A lone input came under its name, where the protocol also allows a bare value. */
  readonly named?: boolean;
  /** Row labels, which are merged and cut along with the rows. */
  readonly index?: Tensor;
  readonly extras?: JsonObject;
}

/**
 * A body that is taken apart only into the text of its rows, for a backend of its own protocol. A merged call is then
 * made of the callers' own cells, and the server does its own casting.
 */
export interface Carriage {
  /** A tensor for each list of rows in the body, with a row's text in each element. */
  readonly rows: readonly Tensor[];
  /** All that the server sees besides the rows, and all that it may infer from a whole column of them. */
  readonly likeness: string;
  /** A body like this one, with other rows. */
  write(rows: readonly Tensor[]): HttpMessage;
  /** Takes a reply apart in the same way. */
  read(reply: HttpReply): InferResponse;
  /** Puts this caller's rows of such a reply together again. */
  answer(response: InferResponse): HttpReply;
}

/** A call as it arrives, before anything has needed its values. */
export interface UnboundRequest extends Omit<Selector, 'signatureName'> {
  readonly protocol: string;
  readonly operation: Operation;
  /** The bytes as sent, where the transport has a form that can be relayed. */
  readonly message?: HttpRequest;
  /** The stateful session that a header of its protocol names. */
  readonly session?: string;
  /** Its caller can take a reply piece by piece. */
  readonly streams?: boolean;
  /** Bytes held in memory on its behalf. */
  readonly size: number;
  /** Parses on the first call. */
  payload(): Soon<Payload>;
}

/** A call that is bound to a model and ready for its backend. */
export interface InferRequest extends Payload, Selector {
  /** The backend's name for the model. */
  readonly model: string;
  readonly operation: Operation;
  readonly signature: Signature;
  /** The most rows that the backend takes in one call of this form. */
  readonly maxRows?: number;
  readonly session?: string;
  /** The caller's own bytes, which go in place of `inputs`. Whatever changes the inputs drops this. */
  readonly relay?: HttpRequest;
  /** The reply to `relay` is for one caller alone, who can take it piece by piece. */
  readonly streams?: boolean;
  /** Set where `inputs` are rows of text. Without `read`, the reply is decoded as any other. */
  readonly carriage?: Pick<Carriage, 'write'> &
    Partial<Pick<Carriage, 'read'>> & {
      /** Whether the server would type these of the rows as it types all of them. */
      isAlike(rows: readonly Tensor[]): boolean;
    };
  /** Calls share a batch or a cache entry only if this is equal. */
  readonly likeness?: string;

  /** Neither the caller nor the config chose `form`, so the backend may try another. */
  readonly formIsGuess?: boolean;
}

export interface InferResponse {
  readonly id?: string;
  readonly version?: string;
  readonly outputs: readonly Tensor[];
  readonly parameters?: JsonObject;
  /** The outputs are a table's columns. */
  readonly table?: boolean;
  /** The batch axis has been dropped, for a caller that sent one item. */
  readonly item?: boolean;
  /** The first axis of some output is not the request's rows, whatever its length. */
  readonly rowless?: boolean;
  /** The stateful session that the backend's reply names. */
  readonly session?: string;
  /** How many tokens a text model has read. */
  readonly tokens?: number;
  /** The backend's allow-listed reply headers. */
  readonly headers?: HttpHeaders;

  // As in a request, these reach only a caller of the backend's protocol.
  readonly form?: string;
  readonly extras?: JsonObject;
  /** The backend's own bytes, which such a caller gets in place of the outputs. */
  readonly relay?: HttpReply;
  /** Parses a relayed reply after the fact. */
  readonly read?: () => InferResponse;
}

/** The id that ties a call to one stateful sequence on one replica. */
export function sequenceOf({ parameters, session }: Pick<InferRequest, 'parameters' | 'session'>): string | undefined {
  if (session !== undefined) return session;
  const id = parameters?.get('sequence_id');
  const text = id instanceof JsonNumber ? id.text : id;
  return typeof text === 'string' && text !== '' && text !== '0' ? text : undefined;
}

/** The call's sequence id. A body is parsed for it only if it has the word. */
export async function sequenceIn(unbound: UnboundRequest): Promise<string | undefined> {
  if (unbound.session !== undefined) return unbound.session;
  if (unbound.message && !unbound.message.body.includes('sequence_id')) return undefined;
  return Promise.resolve(unbound.payload()).then(sequenceOf, () => undefined);
}

/** A stateful call is never batched, cached, retried, shadowed or sent to a fallback. */
export function isStateful(request: InferRequest): boolean {
  return request.operation === 'feedback' || sequenceOf(request) !== undefined;
}

/** The same question, before the call is bound. */
export async function arrivedStateful(unbound: UnboundRequest): Promise<boolean> {
  return unbound.operation === 'feedback' || (await sequenceIn(unbound)) !== undefined;
}

export const OWN_PROTOCOL = 'gateway';

/** A call that the gateway makes itself, with tensors that it already has. */
export function ownRequest(payload: Payload, { version, label }: Selector = {}, session?: string): UnboundRequest {
  const size = totalSize(payload.inputs);
  return { protocol: OWN_PROTOCOL, operation: 'predict', version, label, session, size, payload: () => payload };
}
