import { EventEmitter } from 'node:events';
import type { MethodDefinition } from '@grpc/grpc-js';
import { STATUS_NAMES } from '../../codecs/grpc/status.js';
import { badRequest, GatewayError, messageOf } from '../../core/errors.js';
import { Account } from '../../core/memory/budget.js';
import { lookupIntake } from '../../core/memory/intake.js';
import type { Runtime } from '../../runtime/runtime.js';
import { readOnly, serveUnary } from './calls.js';
import type { Wire } from './wire.js';

// The health and reflection services are the gRPC project's own. These give their handlers what they use of a call.

export type Method = MethodDefinition<unknown, unknown>;
type Failure = { readonly code: number; readonly details: string };
export type LibraryHandler = (call: unknown, done?: (failure: Failure | null, reply?: unknown) => void) => void;

function decode(method: Method, message: Buffer): unknown {
  try {
    return method.requestDeserialize(message);
  } catch (error) {
    throw badRequest(`the message is not valid: ${messageOf(error)}`);
  }
}

export function serveLibraryCall(
  runtime: Runtime,
  wire: Wire,
  open: boolean,
  method: Method,
  handler: LibraryHandler,
): Promise<void> {
  return serveUnary(runtime, wire, open, async (call) => {
    const request = decode(method, await readOnly(wire, lookupIntake(call.memory)));
    const reply = await new Promise((resolve, reject) =>
      handler({ request }, (failure, value) => {
        if (!failure) resolve(value);
        else
          reject(
            new GatewayError(STATUS_NAMES[failure.code] === 'NOT_FOUND' ? 'not_found' : 'unavailable', failure.details),
          );
      }),
    );
    return { status: 200, headers: {}, outcome: [method.responseSerialize(reply)] };
  });
}

export async function serveLibraryStream(
  { env }: Runtime,
  wire: Wire,
  method: Method,
  handler: LibraryHandler,
): Promise<void> {
  let sent = Promise.resolve();
  const call = Object.assign(new EventEmitter(), {
    request: undefined as unknown,
    write(reply: unknown): void {
      sent = wire.send([method.responseSerialize(reply)]);
    },
    end: () => wire.end(),
  });
  const next = async (): Promise<unknown> => {
    const memory = new Account(env.budget);
    return decode(method, await wire.read(lookupIntake(memory)).finally(() => memory.close()));
  };

  if (!method.requestStream) {
    call.request = await next();
    wire.stopReading();
  }
  handler(call);
  wire.closing.onCancel(() => call.emit('cancelled'));
  if (!method.requestStream) return;
  while (await wire.hasMore()) {
    call.emit('data', await next());
    await wire.pauseFor(sent, env.budget);
  }
  call.emit('end');
}
