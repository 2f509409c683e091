import type { ControlOrder, VersionState } from './catalog.js';
import type { Datatype } from './datatype.js';
import type { Carriage, InferRequest, InferResponse, Operation } from './inference.js';
import { isStateful, sequenceOf } from './inference.js';
import type { Room } from './memory/budget.js';
import type { HttpHeaders, HttpReply, HttpRequest } from './message.js';
import { pickHeaders } from './message.js';
import type { Context } from './service.js';
import type { Selector, Signature } from './signature.js';

/** What a kind of backend can carry. The binding asks this, and never what the backend is called. */
export interface Traits {
  /** Shared by a protocol's frontend and backend, and by its REST and gRPC forms. */
  readonly protocol: string;
  readonly operations: readonly Operation[];
  /** Whether it has a way to say null for such a value. */
  keepsNull?(datatype: Datatype, signature: Signature): boolean;
  /** It takes request parameters. Where it does not, a request with parameters is refused. */
  readonly parameters?: boolean;
  /** The `serverHints` that it does take from a caller of another protocol. */
  readonly hints?: readonly string[];
  /** Its server tokenizes texts itself. */
  readonly takesText?: boolean;
  /** The model's own folder, whose files may say how to feed it. */
  readonly folder?: string;
  /** It knows model versions. Elsewhere a model has the one version that its config gives. */
  readonly versions?: boolean;
  /** It knows TF Serving's version labels and signature names. */
  readonly signatures?: boolean;
  /** It picks outputs by name. Elsewhere the gateway filters the reply. */
  readonly selectsOutputs?: boolean;
  /** Its config lets callers load and unload models. */
  readonly controlsModels?: boolean;
  /** The values that a model's `sendAs` may have. */
  readonly forms?: readonly string[];
  /** The form in which a bound request goes, where neither its caller nor `sendAs` chose one. */
  defaultForm?(request: InferRequest): string;
  /** Whether a call of this form holds one row only. More rows are then fanned out over several calls. */
  oneRowPerCall?(request: InferRequest): boolean;
  /**
   * Whether this body may go unparsed: `freely`; `ifUnbound`, where the gateway has something to repair or check
   * first; or `never`. Absent where nothing can be relayed.
   */
  relays?(message: HttpRequest, signature: Signature, renamed: boolean): 'freely' | 'ifUnbound' | 'never';
  /** Matches the caller's headers that go along with a relayed body, besides Content-Type and Accept. */
  readonly relayHeaders?: RegExp;
  /**
   * Takes a body of an untyped protocol apart into its rows. It is `whole` where it has none that may be merged, and
   * undefined where it is typed, so that binding loses nothing. It throws for a value that the server would corrupt.
   */
  carry?(message: HttpRequest, signature: Signature): Carriage | 'whole' | undefined;
  /** Decodes a reply that was put together from carried rows. */
  readRelayed?(reply: HttpReply, request: InferRequest, room: Room): InferResponse;
  /** The `likeness` of a bound request: what the server may infer from the body that it will become. */
  likenessOf?(request: InferRequest): string | undefined;
}

/** A call that has been written for its backend. It is plain data, so another thread may have done the writing. */
export interface Parcel<Content = unknown> {
  /** The backend's name for the model. */
  readonly model: string;
  readonly sequence: string | undefined;
  readonly isStateful: boolean;
  readonly bytes: number;
  readonly content: Content;
}

export function parcelOf<Content>(request: InferRequest, content: Content, bytes: number): Parcel<Content> {
  return { model: request.model, sequence: sequenceOf(request), isStateful: isStateful(request), bytes, content };
}

/** What comes back for a parcel, still unread. */
export interface Receipt<Content = unknown> {
  readonly content: Content;
  /** The stateful session that it names. */
  readonly session?: string;
  /** The part of it that is still to come. */
  readonly stream?: HttpReply['stream'];
}

export type Send<Sent = unknown, Received = unknown> = (
  parcel: Parcel<Sent>,
  context: Context,
) => Promise<Receipt<Received>>;

export interface Readiness {
  readonly replica: string;
  /** Undefined where it is ready. */
  readonly fault: string | undefined;
}

/** One place that runs models: a server's address, or local workers. `model` is the backend's own name for one. */
export interface Replica<Sent = unknown, Received = unknown> {
  /** `timeoutMs` is the model's own limit, whatever this caller's. */
  send(parcel: Parcel<Sent>, context: Context, timeoutMs: number): Promise<Receipt<Received>>;
  /** Resolves to an empty signature where the backend has none, and rejects where it could not be asked. */
  describe(model: string, selector: Selector): Promise<Signature>;
  ready(model: string, selector: Selector): Promise<boolean>;
  /** The state of each version, where the backend tells more than whether it is ready. */
  versionStates?(model: string, selector: Selector): Promise<readonly VersionState[] | undefined>;
  /** Whether each place behind it has the model ready, and why not. */
  standings(model: string): Promise<Readiness[]>;
  control?(model: string, order: ControlOrder, timeoutMs: number): Promise<void>;
  /** Whether the server is up at all, asked in its protocol's own way. */
  healthy(): Promise<boolean>;
  /** Lets the calls in flight finish, then releases everything. */
  close(): Promise<void>;
}

/** The caller's headers that go along with a relayed body. */
export function relayedHeaders(headers: HttpHeaders, { relayHeaders }: Traits): HttpHeaders {
  return pickHeaders(headers, (name) => name === 'content-type' || name === 'accept' || relayHeaders?.test(name)) ?? {};
}
