import type { ServerUnaryCall, sendUnaryData } from '@grpc/grpc-js';
import { headerIn, toMetadata } from '../../codecs/grpc-metadata.js';
import { lazily } from '../../core/concurrency.js';
import { isFloat } from '../../core/datatype.js';
import { GatewayError } from '../../core/errors.js';
import type { InferResponse, UnboundRequest } from '../../core/inference.js';
import { positionOf } from '../../core/tensor.js';
import type { GrpcFrontend, InferenceMethod, LookupMethod } from '../../protocols/grpc.js';
import type { Call, Status } from '../../runtime/call.js';
import type { Runtime } from '../../runtime/runtime.js';
import { statusOf } from './status.js';

// Takes one message through a call. Messages stay bytes until then, so that a bad one is a counted 400.

type UnaryCall = ServerUnaryCall<Buffer, Buffer>;
export type UnaryHandler = (wire: UnaryCall, done: sendUnaryData<Buffer>) => void;
type Timed = Pick<UnaryCall, 'getDeadline'>;

/** A message, or the failure that takes its place. */
export interface GrpcReply extends Status {
  readonly outcome: Buffer | GatewayError;
}

/** A protocol's gRPC side, under the name that it shares with its REST form. */
export interface GrpcDialect extends GrpcFrontend {
  readonly protocol: string;
}

const GONE = new GatewayError('cancelled', 'the caller went away');
const EXPIRED = new GatewayError('deadline', "the caller's deadline passed");
/** A caller gives up a little before the deadline that it sent has passed here. */
const DEADLINE_SLACK_MS = 25;

export function timeLeftMs(wire: Timed): number {
  return Number(wire.getDeadline()) - Date.now();
}

/** Why a call was cancelled. gRPC has the one signal for both causes. */
export function reasonOf(wire: Timed): GatewayError {
  return timeLeftMs(wire) < DEADLINE_SLACK_MS ? EXPIRED : GONE;
}

export function refusal(error: GatewayError): GrpcReply {
  return { status: error.status, headers: {}, outcome: error };
}

export function lookupHandler(runtime: Runtime, method: LookupMethod): UnaryHandler {
  const { request, response } = method.rpc;
  return unary(runtime, method.open ?? false, async (call, wire) => {
    const reply = await method.answer(request.decode(wire.request), {
      accepting: runtime.accepting,
      model: (name) => call.model(name),
      models: () => call.models(),
    });
    return { status: 200, headers: {}, outcome: response.encode(reply) };
  });
}

export function inferenceHandler(runtime: Runtime, dialect: GrpcDialect): UnaryHandler {
  const method = dialect.inference;
  return unary(runtime, false, (call, wire) => {
    const request = method.rpc.request.decode(wire.request);
    return infer(call, dialect, method, { request, size: wire.request.length, timeoutMs: timeLeftMs(wire) });
  });
}

function unary(
  runtime: Runtime,
  open: boolean,
  work: (call: Call, wire: UnaryCall) => Promise<GrpcReply>,
): UnaryHandler {
  return async (wire, done) => {
    const { outcome, headers } = await runtime.handle({
      header: headerIn(wire.metadata),
      isOpen: () => open,
      answer(call) {
        // grpc-js also says this of every call that has been answered.
        const cancel = () => call.cancellation.cancel(reasonOf(wire));
        wire.once('cancelled', cancel);
        return work(call, wire).finally(() => wire.off('cancelled', cancel));
      },
      refuse: refusal,
    });
    if (outcome instanceof GatewayError) return done(statusOf(outcome, headers));
    wire.sendMetadata(toMetadata(headers, 'drop'));
    done(null, outcome);
  };
}

interface Received {
  readonly request: object;
  readonly size: number;
  readonly timeoutMs: number;
  /** Holds the request back until it may run. */
  readonly inTurn?: (unbound: UnboundRequest, run: () => Promise<InferResponse>) => Promise<InferResponse>;
}

export async function infer(
  call: Call,
  dialect: GrpcDialect,
  method: InferenceMethod,
  { request, size, timeoutMs, inTurn }: Received,
): Promise<GrpcReply> {
  const { model: name, version, label } = method.target(request);
  const model = call.model(name);
  call.countAgainst(model, dialect.name);
  if (version === '.' || version === '..' || label === '.' || label === '..') {
    // Either would lead to another route in the URL of an HTTP backend.
    throw new GatewayError('bad_request', 'the version is not a valid name');
  }
  const { maxBodySize } = call.deployment.settings.server;
  const unbound: UnboundRequest = {
    protocol: dialect.protocol,
    operation: 'predict',
    version,
    label,
    size: Math.max(size, Math.min(method.expandedSize?.(request) || 0, maxBodySize)),
    payload: lazily(() => method.decode(request, maxBodySize)),
  };
  const run = () => call.infer(model, unbound, timeoutMs);
  const response = await (inTurn ? inTurn(unbound, run) : run());
  refuseNulls(response);
  const outcome = method.rpc.response.encode(await method.encode(response, request, model));
  return { status: 200, headers: response.headers ?? {}, outcome };
}

/** A null among floats is a NaN. Any other would arrive as a value that the model never gave. */
function refuseNulls({ outputs }: InferResponse): void {
  for (const { name, datatype, shape, nulls } of outputs) {
    if (!nulls || isFloat(datatype)) continue;
    const position = positionOf(name, shape, nulls.indexOf(1));
    throw new GatewayError('not_implemented', `the output ${position} is null, which gRPC cannot carry; use REST`);
  }
}
