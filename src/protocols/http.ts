import type { ControlOrder, ModelView, ServedModel, VersionState } from '../core/catalog.js';
import type { GatewayError } from '../core/errors.js';
import type { InferRequest, InferResponse, Operation, Payload } from '../core/inference.js';
import type { Room } from '../core/memory/budget.js';
import type { HttpHeaders, HttpMessage, HttpReply, HttpRequest } from '../core/message.js';
import type { Traits } from '../core/replica.js';
import type { Selector, Signature } from '../core/signature.js';
import type { Tensor } from '../core/tensor.js';

/** What a route that runs no model may look up. */
export interface Lookup {
  readonly message: HttpRequest;
  readonly selector: Selector;
  /** False once the gateway is draining. */
  readonly accepting: boolean;
  /** The model that the path or the mount names. Throws the fitting 4xx where there is none. */
  model(): ServedModel;
  /** The models that this caller may use; under a mount, only its own. */
  models(): ServedModel[];
}

interface RouteBase {
  readonly methods: readonly string[];
  /** `{model}`, `{version}` and `{label}` are read; `{rest}` matches the remainder; any other name skips a segment. */
  readonly path: string;
}

export interface InferenceRoute extends RouteBase {
  readonly operation: Operation;
  /** Its real server passes any container's bodies on, so another protocol may claim one as a guest. */
  readonly hostsGuests?: boolean;
}

export interface LookupRoute extends RouteBase {
  /** It answers at the root, ahead of the other protocols that have this path. */
  readonly preferred?: boolean;
  /** Whether a request on a path that several protocols share is sure to be of this one. */
  claims?(message: HttpRequest): boolean;
  /** A health probe, which needs no API key and so must reveal nothing about the models. */
  readonly open?: boolean;
  answer(lookup: Lookup): HttpReply | Promise<HttpReply>;
}

export type Route = InferenceRoute | LookupRoute;

/** One inference call, as its frontend sees it. */
export interface RoutedMessage {
  readonly message: HttpRequest;
  readonly operation: Operation;
  readonly model: ModelView;
  /** Asked before the body is inflated or expanded. */
  readonly room: Room;
}

/** The caller's side of a protocol. It converts to and from the core form only, and touches no socket. */
export interface Frontend {
  readonly routes: readonly Route[];
  /** Its routes answer under a mount only, never at the root. */
  readonly mountOnly?: boolean;
  /** Replies are compressed for callers that accept it. */
  readonly compresses?: boolean;
  /**
   * Whether a request on a path that several protocols share is of this one. `unlikely` gives way to the other
   * protocols, unless the model's backend speaks this one.
   */
  claim?(message: HttpRequest): 'certain' | 'unlikely' | 'impossible' | undefined;
  /** Whether a body that came by another protocol's route for any container's bodies is of this protocol. */
  claimAsGuest?(message: HttpRequest, isBackends: boolean): boolean;
  /** The headers that tie a request to a stateful session. Any of them makes it stateful, and the first names it. */
  readonly sessionHeaders?: readonly string[];
  /** The model that a request names outside its path and query, such as in a form field. */
  modelName?(message: HttpRequest): Promise<string | undefined>;
  /** That is where its callers usually name it, so a name there counts even if only one model could be meant. */
  readonly namesModelInBody?: boolean;
  decode(routed: RoutedMessage): Payload | Promise<Payload>;
  encode(response: InferResponse, payload: Payload, routed: RoutedMessage): HttpReply;
  /** Whether an output goes back as its own bytes, which are no work to write. */
  isRaw?(output: Tensor, payload: Payload): boolean;
  error(error: GatewayError, path: string): HttpReply;
  /** Stands in for a backend's own error, on a path where the caller's real server would not pass that on. */
  relayedError?(error: GatewayError, path: string): HttpReply | undefined;
}

/** Sends a GET to the backend. It resolves whatever the status, and rejects only where no answer came. */
export type Get = (path: string) => Promise<HttpReply>;

/** The mirror image of a frontend: how to talk to an HTTP server of one protocol. */
export interface Backend extends Traits {
  /** Where a call is POSTed, relayed or not. */
  path(request: InferRequest): string;
  /** Sent with every request, health checks included. */
  readonly headers?: Readonly<Record<string, string>>;
  /** The reply header in which the server names a stateful session. It reaches the caller. */
  readonly sessionHeader?: string;
  /** Another form to try, where the server has refused the type of body that `defaultForm` guessed at. */
  spareForm?(request: InferRequest): string | undefined;
  /** Matches the reply headers of its own that go along with a relayed reply. */
  readonly relayedHeaders?: RegExp;
  /** A relayed call keeps its query string, where the server reads inputs from it. */
  readonly relaysQuery?: boolean;
  /** A relayed body as the server has to get it, where it names the model. */
  addressed?(body: Buffer, model: string): Buffer;
  /** Whether a reply with these headers comes piece by piece. */
  isStream?(headers: HttpHeaders): boolean;
  encode(request: InferRequest): HttpMessage;
  /** Reads a 2xx reply. A 4xx thrown here is turned into a 502. */
  decode(reply: HttpReply, request: InferRequest, room: Room): InferResponse;
  /** Reads any other reply. */
  failure(reply: HttpReply): GatewayError;
  /** The failure that a 2xx reply carries, in a protocol that has such replies. It is asked of relays too. */
  hiddenFailure?(reply: HttpReply): GatewayError | undefined;
  describe?(model: string, selector: Selector, get: Get): Promise<Signature>;
  /** Without it, a model is ready when its server is healthy. */
  ready?(model: string, selector: Selector, get: Get): Promise<boolean>;
  versionStates?(model: string, selector: Selector, get: Get): Promise<readonly VersionState[] | undefined>;
  /** What to POST, for a backend that `controlsModels`. */
  control?(model: string, order: ControlOrder): HttpMessage & { readonly path: string };
  healthy(get: Get): Promise<boolean>;
}
