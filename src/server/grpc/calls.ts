import type { ServerUnaryCall, sendUnaryData } from '@grpc/grpc-js';
import { headerIn, toMetadata } from '../../codecs/grpc-metadata.js';
import { isFloat } from '../../core/datatype.js';
import { GatewayError, toGatewayError } from '../../core/errors.js';
import type { InferResponse, Payload, UnboundRequest } from '../../core/inference.js';
import type { HttpHeaders } from '../../core/message.js';
import { positionOf } from '../../core/tensor.js';
import type { GrpcFrontend, InferenceMethod, LookupMethod } from '../../protocols/grpc.js';
import type { Call } from '../../runtime/call.js';
import type { Runtime } from '../../runtime/runtime.js';
import { statusOf } from './status.js';

// Takes one message through a call. Messages stay bytes until then, so that a bad one is a counted 400.

type UnaryCall = ServerUnaryCall<Buffer, Buffer>;
export type UnaryHandler = (wire: UnaryCall, done: sendUnaryData<Buffer>) => void;
type Timed = Pick<UnaryCall, 'getDeadline'>;

export interface Answer {
  readonly message: Buffer;
  readonly headers?: HttpHeaders;
}

/** A message that has been read and has found its model. */
export interface Aimed {
  readonly unbound: UnboundRequest;
  run(): Promise<Answer>;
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

export function lookupHandler(runtime: Runtime, method: LookupMethod): UnaryHandler {
  const { request, response } = method.rpc;
  return unary(runtime, async (call, wire) => {
    if (!method.open) call.authenticate();
    const reply = await method.answer(request.decode(wire.request), {
      accepting: runtime.accepting,
      model: (name) => call.model(name),
      models: () => call.models(),
    });
    return { message: response.encode(reply) };
  });
}

export function inferenceHandler(runtime: Runtime, frontend: GrpcFrontend): UnaryHandler {
  const method = frontend.inference;
  return unary(runtime, (call, wire) => {
    call.authenticate();
    const request = method.rpc.request.decode<object>(wire.request);
    return aim(call, frontend, method, { request, size: wire.request.length, timeoutMs: timeLeftMs(wire) }).run();
  });
}

function unary(runtime: Runtime, work: (call: Call, wire: UnaryCall) => Promise<Answer>): UnaryHandler {
  return async (wire, done) => {
    const call = runtime.begin(headerIn(wire.metadata));
    // grpc-js also says this of every call that has been answered.
    const cancel = () => call.cancellation.cancel(reasonOf(wire));
    wire.once('cancelled', cancel);
    let failure: GatewayError | undefined;
    try {
      const { message, headers } = await work(call, wire);
      wire.sendMetadata(toMetadata({ ...call.replyHeaders(), ...headers }, 'drop'));
      done(null, message);
    } catch (error) {
      failure = toGatewayError(error);
      done(statusOf(failure, call.replyHeaders()));
    }
    wire.off('cancelled', cancel);
    call.end(failure?.status ?? 200, failure);
  };
}

export function aim(
  call: Call,
  frontend: GrpcFrontend,
  method: InferenceMethod,
  { request, size, timeoutMs }: { request: object; size: number; timeoutMs: number },
): Aimed {
  const { model: name, version, label } = method.target(request);
  const model = call.model(name);
  call.aimAt(model, frontend.name);
  if (version === '.' || version === '..' || label === '.' || label === '..') {
    // Either would lead to another route in the URL of an HTTP backend.
    throw new GatewayError('bad_request', 'the version is not a valid name');
  }
  const { maxBodySize } = call.deployment.settings.server;
  let parsed: Promise<Payload> | undefined;
  const decode = async () => method.decode(request, maxBodySize);
  const unbound: UnboundRequest = {
    protocol: frontend.protocol,
    operation: 'predict',
    version,
    label,
    size: Math.max(size, Math.min(method.expandedSize?.(request) || 0, maxBodySize)),
    payload() {
      parsed ??= decode();
      return parsed;
    },
  };
  return {
    unbound,
    async run() {
      const response = await call.infer(model, unbound, timeoutMs);
      refuseNulls(response);
      const message = method.rpc.response.encode(await method.encode(response, request, model));
      return { message, headers: response.headers };
    },
  };
}

/** A null among floats is a NaN. Any other would arrive as a value that the model never gave. */
function refuseNulls({ outputs }: InferResponse): void {
  for (const { name, datatype, shape, nulls } of outputs) {
    if (!nulls || isFloat(datatype)) continue;
    const position = positionOf(name, shape, nulls.indexOf(1));
    throw new GatewayError('not_implemented', `the output ${position} is null, which gRPC cannot carry; use REST`);
  }
}
