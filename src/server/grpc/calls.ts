import { LIGHT_BYTES } from '../../codecs/weight.js';
import { lazily } from '../../core/concurrency.js';
import { isFloat } from '../../core/datatype.js';
import { badRequest, GatewayError } from '../../core/errors.js';
import type { InferResponse, UnboundRequest } from '../../core/inference.js';
import { TooHeavy } from '../../core/memory/budget.js';
import type { Intake } from '../../core/memory/intake.js';
import { lookupIntake, roomIn } from '../../core/memory/intake.js';
import { spend } from '../../core/memory/meter.js';
import type { HttpHeaders } from '../../core/message.js';
import { totalLength } from '../../core/message.js';
import { positionOf } from '../../core/tensor.js';
import type { GrpcFrontend, InferenceMethod, LookupMethod, StreamMethod } from '../../protocols/grpc.js';
import type { Call, Handler, Status } from '../../runtime/call.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { Offload } from '../large/task.js';
import type { Wire } from './wire.js';

// Takes one message through a call. Messages stay bytes until then, so that a bad one is a counted 400.

/** A message, or the failure that takes its place. */
export interface GrpcReply extends Status {
  readonly outcome: readonly Buffer[] | GatewayError;
}

/** A protocol's gRPC side, under the name that it shares with its REST form. */
export interface GrpcDialect extends GrpcFrontend {
  readonly protocol: string;
}

export function refusal(error: GatewayError): GrpcReply {
  return { status: error.status, headers: {}, outcome: error };
}

/** Serves a call of one message each way. `work` reads that, once the key has been checked. */
export async function serveUnary(
  runtime: Runtime,
  wire: Wire,
  open: boolean,
  work: (call: Call) => Promise<GrpcReply>,
): Promise<void> {
  const { outcome, headers } = await runtime.handle({
    header: wire.header,
    isOpen: () => open,
    answer(call) {
      const { cancellation } = call;
      wire.closing.onCancel((reason) => cancellation.cancel(reason));
      return work(call).then((reply) => holding(reply, call));
    },
    refuse: refusal,
    onDelivered: (listener) => wire.closing.onCancel(listener),
  });
  if (outcome instanceof GatewayError) return wire.end(outcome, headers);
  void wire.send(outcome, headers);
  wire.end();
}

export async function readOnly(wire: Wire, intake: Intake): Promise<Buffer> {
  const message = await wire.read(intake);
  wire.stopReading();
  return message;
}

/** From here on the call pays for its reply alone. */
export function holding(reply: GrpcReply, { memory }: Call): GrpcReply {
  const { outcome } = reply;
  memory.keep(outcome instanceof GatewayError ? 0 : totalLength(outcome));
  return reply;
}

export function serveLookup(runtime: Runtime, wire: Wire, method: LookupMethod): Promise<void> {
  const { request, response } = method.rpc;
  return serveUnary(runtime, wire, method.open ?? false, async (call) => {
    const reply = await method.answer(request.decode(await readOnly(wire, lookupIntake(call.memory))), {
      accepting: runtime.accepting,
      model: (name) => call.model(name),
      models: () => call.models(),
    });
    return { status: 200, headers: {}, outcome: [response.encode(reply)] };
  });
}

/** Holds a message back until it may run. Without `unbound`, it has not been decoded. */
export type InTurn = (
  message: Buffer,
  unbound: UnboundRequest | undefined,
  run: () => Promise<GrpcReply>,
) => Promise<GrpcReply>;

/** One inference message, of a unary call or of a stream. */
export class Inference implements Pick<Handler<GrpcReply>, 'refuse'> {
  #request: object | undefined;

  constructor(
    private readonly dialect: GrpcDialect,
    private readonly method: InferenceMethod | StreamMethod,
    private readonly headers: HttpHeaders,
    private readonly offload?: Offload,
    private readonly inTurn: InTurn = (_message, _unbound, run) => run(),
  ) {}

  async answer(call: Call, message: Buffer, timeoutMs: number): Promise<GrpcReply> {
    const { dialect, method, headers, offload } = this;
    const elsewhere = (error: unknown): Promise<GrpcReply> => {
      if (!(error instanceof TooHeavy)) throw error;
      return offload!(call, { transport: 'grpc', path: method.rpc.path, headers, body: message, timeoutMs });
    };
    let request: object;
    try {
      if (offload) call.memory.allowance = LIGHT_BYTES;
      if (offload) call.memory.expand(3 * message.length);
      request = method.rpc.request.decode(message, offload ? (bytes) => call.memory.expand(bytes) : spend);
    } catch (error) {
      return this.inTurn(message, undefined, async () => elsewhere(error));
    }
    this.#request = request;

    const { model: name, version, label } = method.target(request);
    const model = call.model(name);
    call.countAgainst(model, dialect.name);
    // Either would lead to another route in the URL of an HTTP backend.
    if (version === '.' || version === '..' || label === '.' || label === '..')
      throw badRequest('the version is not a valid name');
    const unbound: UnboundRequest = {
      protocol: dialect.protocol,
      operation: 'predict',
      version,
      label,
      size: message.length,
      payload: lazily(() => method.decode(request, roomIn(call.intake, true))),
    };
    const run = async (): Promise<GrpcReply> => {
      const response = await call.infer(model, unbound, timeoutMs);
      refuseNulls(response);
      const outcome = method.rpc.response.encodeParts(await method.encode(response, request, model));
      return { status: 200, headers: response.headers ?? {}, outcome };
    };
    return this.inTurn(message, unbound, () => run().catch(elsewhere));
  }

  /** In a stream, a failure is one more message unless the caller wants it to be the end. */
  refuse(error: GatewayError): GrpcReply {
    const { method, headers } = this;
    if (!('failure' in method) || error.code === 'unauthenticated' || method.endsOnFailure((name) => headers[name]))
      return refusal(error);
    return { ...refusal(error), outcome: [method.rpc.response.encode(method.failure(error, this.#request))] };
  }
}

/** A null among floats is a NaN. Any other would arrive as a value that the model never gave. */
function refuseNulls({ outputs }: InferResponse): void {
  for (const { name, datatype, shape, nulls } of outputs) {
    if (!nulls || isFloat(datatype)) continue;
    const position = positionOf(name, shape, nulls.indexOf(1));
    throw new GatewayError('not_implemented', `the output ${position} is null, which gRPC cannot carry; use REST`);
  }
}
