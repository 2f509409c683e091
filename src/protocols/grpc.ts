import type { Rpc } from '../codecs/protobuf/codec.js';
import type { Encodable } from '../codecs/protobuf/messages.js';
import type { ControlOrder, ModelView, ServedModel, VersionState } from '../core/catalog.js';
import { GatewayError } from '../core/errors.js';
import type { InferRequest, InferResponse, Payload } from '../core/inference.js';
import type { Room } from '../core/memory/budget.js';
import type { Traits } from '../core/replica.js';
import type { Selector, Signature } from '../core/signature.js';

// What a protocol provides for gRPC. It deals in decoded messages, and touches no socket.

export interface GrpcLookup {
  /** False once the gateway is draining. */
  readonly accepting: boolean;
  /** Throws the fitting 4xx where this caller has no such model. */
  model(name: string): ServedModel;
  models(): ServedModel[];
}

/** A method that runs no model. */
export interface LookupMethod<Request = object, Response = object> {
  readonly rpc: Rpc<Request, Response>;
  /** A health probe, which needs no API key and so must reveal nothing about the models. */
  readonly open?: boolean;
  answer(request: Request, lookup: GrpcLookup): Reply<Response>;
}

type Reply<Response> = Encodable<Response> | Promise<Encodable<Response>>;

/** Holds an answer to the types of its method. */
export function lookupMethod<Request, Response>(
  rpc: Rpc<Request, Response>,
  answer: (request: NoInfer<Request>, lookup: GrpcLookup) => Reply<NoInfer<Response>>,
  { open = false } = {},
): LookupMethod<Request, Response> {
  return { rpc, answer, open };
}

export interface InferenceMethod<Request = object, Response = object> {
  readonly rpc: Rpc<Request, Response>;
  target(request: Request): Omit<Selector, 'signatureName'> & { readonly model: string };

  decode(request: Request, room: Room): Payload;
  encode(response: InferResponse, request: Request, model: ModelView): Reply<Response>;
}

/** A stream in both directions, of which each message is one call. */
export interface StreamMethod<Request = object, Response = object> extends InferenceMethod<Request, Response> {
  /** The reply to a message that failed. `request` is absent where it could not be read. */
  failure(error: GatewayError, request: Request | undefined): Encodable<Response>;
  /** Whether this caller wants a failure to end the stream with a status instead. */
  endsOnFailure(header: (name: string) => string | undefined): boolean;
}

export interface GrpcFrontend {
  /** Its label in metrics. */
  readonly name: string;

  readonly lookups: readonly LookupMethod[];
  readonly inference: InferenceMethod;
  readonly stream?: StreamMethod;
}

/** Makes a short call to the backend. It rejects with a GatewayError for any status but OK. */
export type Ask = <Request, Response>(
  rpc: Rpc<Request, Response>,
  request: Encodable<NoInfer<Request>>,
) => Promise<Response>;

export interface GrpcBackend<Request = object, Response = object> extends Traits {
  readonly rpc: Rpc<Request, Response>;
  encode(request: InferRequest): Encodable<Request>;
  /** A 4xx thrown here is turned into a 502. */
  decode(reply: Response, request: InferRequest, room: Room): InferResponse;
  describe(model: string, selector: Selector, ask: Ask): Promise<Signature>;
  ready(model: string, selector: Selector, ask: Ask): Promise<boolean>;
  versionStates?(model: string, selector: Selector, ask: Ask): Promise<readonly VersionState[] | undefined>;
  control?(model: string, order: ControlOrder, ask: Ask): Promise<unknown>;
  healthy(ask: Ask): Promise<boolean>;
}

/**
 * The answer, or undefined where the server has none to give. It rejects where asking again later may tell more,
 * and where a version that was asked for does not exist.
 */
export function ifAnswered<Reply>(
  asking: Promise<Reply>,
  { version, label }: Selector = {},
): Promise<Reply | undefined> {
  return asking.catch((error: unknown) => {
    if (!(error instanceof GatewayError) || error.retryable || error.code === 'deadline') throw error;
    if ((version ?? label) !== undefined && [400, 404].includes(error.status)) throw error;
    return undefined;
  });
}
