import type { ServerUnaryCall, sendUnaryData } from '@grpc/grpc-js';
import { headerIn, toMetadata } from '../../codecs/grpc-metadata.js';
import { isFloat } from '../../core/datatype.js';
import { GatewayError, toGatewayError } from '../../core/errors.js';
import type { Incoming, InferResponse, Payload } from '../../core/inference.js';
import type { HttpHeaders } from '../../core/message.js';
import { positionOf } from '../../core/tensor.js';
import type { GrpcFrontend, InferenceMethod, LookupMethod } from '../../protocols/grpc.js';
import type { Exchange } from '../../runtime/call.js';
import type { Runtime } from '../../runtime/runtime.js';
import { statusOf } from './status.js';

// Takes one message through an exchange. Messages stay bytes until then, so that a bad one is a counted 400.

type UnaryCall = ServerUnaryCall<Buffer, Buffer>;
export type UnaryHandler = (call: UnaryCall, done: sendUnaryData<Buffer>) => void;
type Timed = Pick<UnaryCall, 'getDeadline'>;

export interface Answer {
  readonly message: Buffer;
  readonly headers?: HttpHeaders;
}

/** A message that has been read and has found its model. */
export interface Aimed {
  readonly incoming: Incoming;
  run(): Promise<Answer>;
}

const GONE = new GatewayError('cancelled', 'the caller went away');
const EXPIRED = new GatewayError('deadline', "the caller's deadline passed");
/** A caller gives up a little before the deadline that it sent has passed here. */
const DEADLINE_SLACK_MS = 25;

export function timeLeftMs(call: Timed): number {
  return Number(call.getDeadline()) - Date.now();
}

/** Why a call was cancelled. gRPC has the one signal for both causes. */
export function reasonOf(call: Timed): GatewayError {
  return timeLeftMs(call) < DEADLINE_SLACK_MS ? EXPIRED : GONE;
}

export function lookupHandler(runtime: Runtime, method: LookupMethod): UnaryHandler {
  const { request, response } = method.rpc;
  return unary(runtime, async (exchange, call) => {
    if (!method.open) exchange.authenticate();
    const reply = await method.answer(request.decode(call.request), {
      accepting: runtime.accepting,
      model: (name) => exchange.model(name),
      models: () => exchange.models(),
    });
    return { message: response.encode(reply) };
  });
}

export function inferenceHandler(runtime: Runtime, frontend: GrpcFrontend): UnaryHandler {
  const method = frontend.inference;
  return unary(runtime, (exchange, call) => {
    exchange.authenticate();
    const request = method.rpc.request.decode<object>(call.request);
    return aim(exchange, frontend, method, { request, size: call.request.length, timeoutMs: timeLeftMs(call) }).run();
  });
}

function unary(runtime: Runtime, work: (exchange: Exchange, call: UnaryCall) => Promise<Answer>): UnaryHandler {
  return async (call, done) => {
    const exchange = runtime.begin(headerIn(call.metadata));
    // grpc-js also says this of every call that has been answered.
    const cancel = () => exchange.cancellation.cancel(reasonOf(call));
    call.once('cancelled', cancel);
    let failure: GatewayError | undefined;
    try {
      const { message, headers } = await work(exchange, call);
      call.sendMetadata(toMetadata({ ...exchange.replyHeaders(), ...headers }, 'drop'));
      done(null, message);
    } catch (error) {
      failure = toGatewayError(error);
      done(statusOf(failure, exchange.replyHeaders()));
    }
    call.off('cancelled', cancel);
    exchange.end(failure?.status ?? 200, failure);
  };
}

export function aim(
  exchange: Exchange,
  frontend: GrpcFrontend,
  method: InferenceMethod,
  { request, size, timeoutMs }: { request: object; size: number; timeoutMs: number },
): Aimed {
  const { model: name, version, label } = method.target(request);
  const model = exchange.model(name);
  exchange.aimAt(model, frontend.name);
  if (version === '.' || version === '..' || label === '.' || label === '..') {
    // Either would lead to another route in the URL of an HTTP backend.
    throw new GatewayError('bad_request', 'the version is not a valid name');
  }
  const { maxBodySize } = exchange.deployment.settings.server;
  let parsed: Promise<Payload> | undefined;
  const decode = async () => method.decode(request, maxBodySize);
  const incoming: Incoming = {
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
    incoming,
    async run() {
      const response = await exchange.infer(model, incoming, timeoutMs);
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
