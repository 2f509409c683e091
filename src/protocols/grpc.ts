import type { Rpc } from '../codecs/protobuf/codec.js';
import type { ModelView } from '../core/catalog.js';
import { GatewayError } from '../core/errors.js';
import type { InferRequest, InferResponse, Payload } from '../core/inference.js';
import type { Traits } from '../core/replica.js';
import type { Selector, Signature } from '../core/signature.js';

// What a protocol provides for gRPC. It deals in decoded messages, and touches no socket.

export interface GrpcLookup {
  /** False once the gateway is draining. */
  readonly accepting: boolean;
  /** Throws the fitting 4xx where this caller has no such model. */
  model(name: string): ModelView;
  models(): ModelView[];
}

/** A method that runs no model. */
export interface LookupMethod {
  readonly rpc: Rpc;
  /** A health probe, which needs no API key and so must reveal nothing about the models. */
  readonly open?: boolean;
  answer(request: object, lookup: GrpcLookup): object | Promise<object>;
}

export interface InferenceMethod {
  readonly rpc: Rpc;
  target(request: object): Omit<Selector, 'signatureName'> & { readonly model: string };
  /** The bytes that its tensors will take, where that may be far more than the message's own. */
  expandedSize?(request: object): number;
  /** `maxBytes` bounds what the message expands to. */
  decode(request: object, maxBytes: number): Payload;
  encode(response: InferResponse, request: object, model: ModelView): object | Promise<object>;
}

/** A stream in both directions, of which each message is one call. */
export interface StreamMethod extends InferenceMethod {
  /** The reply to a message that failed. `request` is absent where it could not be read. */
  failure(error: GatewayError, request: object | undefined): object;
  /** Whether this caller wants a failure to end the stream with a status instead. */
  endsOnFailure(header: (name: string) => string | undefined): boolean;
}

export interface GrpcFrontend {
  /** Its label in metrics. */
  readonly name: string;
  /** The protocol that it shares with its REST form. */
  readonly protocol: string;
  readonly lookups: readonly LookupMethod[];
  readonly inference: InferenceMethod;
  readonly stream?: StreamMethod;
}

/** Makes a short call to the backend. It rejects with a GatewayError for any status but OK. */
export type Ask = <Reply>(rpc: Rpc, request: object) => Promise<Reply>;

export interface GrpcBackend extends Traits {
  readonly rpc: Rpc;
  encode(request: InferRequest): object;
  /** A 4xx thrown here is turned into a 502. */
  decode(reply: object, request: InferRequest, maxBytes: number): InferResponse;
  describe(model: string, selector: Selector, ask: Ask): Promise<Signature>;
  ready(model: string, selector: Selector, ask: Ask): Promise<boolean>;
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
