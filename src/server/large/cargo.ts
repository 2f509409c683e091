import { types } from 'node:util';
import { isMainThread, type MessagePort, type Worker } from 'node:worker_threads';
import { parseJson } from '../../codecs/json/read.js';
import { jsonText } from '../../codecs/json/write.js';
import { GatewayError, toGatewayError } from '../../core/errors.js';
import { type Calls, Channel, type Message } from '../channel.js';

// What crosses between the main thread and that for large requests. A structured clone loses classes, and copies all
// that a view is part of. Maps mark the values that have to be rebuilt, since plain data here has none.

/** A smaller message may be a view of a socket's own buffer, or still be on its way to a backend. */
const MOVE_FROM_BYTES = 2 ** 21;
const movable = new WeakSet<ArrayBufferLike>();

function viewsIn(value: unknown): ArrayBufferView[] {
  if (ArrayBuffer.isView(value)) return [value];
  return typeof value === 'object' && value !== null ? Object.values(value).flatMap(viewsIn) : [];
}

export function bytesIn(value: unknown): number {
  return viewsIn(value).reduce((sum, { byteLength }) => sum + byteLength, 0);
}

/** Says that this thread has no more use for the bytes in a value, so that they may be moved and not copied. */
export function giveAway(value: unknown): void {
  for (const { buffer, byteLength } of viewsIn(value)) if (byteLength >= MOVE_FROM_BYTES) movable.add(buffer);
}

function pack(value: unknown, moved: Set<ArrayBuffer>): unknown {
  if (typeof value !== 'object' || value === null) return typeof value === 'function' ? undefined : value;
  if (types.isTypedArray(value)) {
    const own = movable.has(value.buffer) ? value : Buffer.isBuffer(value) ? new Uint8Array(value) : value.slice();
    moved.add(own.buffer as ArrayBuffer);
    return own;
  }
  if (Array.isArray(value)) return value.map((item) => pack(item, moved));
  if (value instanceof GatewayError)
    return new Map([['error', pack({ ...value, message: value.message, cause: value.cause }, moved)]]);
  if (value instanceof Error) return value;
  if (value instanceof Map) return new Map([['json', jsonText(value)]]);
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, pack(each, moved)]));
}

function unpack(value: unknown): unknown {
  if (value instanceof Uint8Array) {
    // The thread is charged for the whole of a buffer, however little of it is used.
    const isLoose = !isMainThread && value.buffer.byteLength > 2 * value.length;
    return isLoose ? Buffer.from(value) : Buffer.from(value.buffer, value.byteOffset, value.length);
  }
  if (typeof value !== 'object' || value === null || types.isTypedArray(value) || value instanceof Error) return value;
  if (Array.isArray(value)) return value.map(unpack);
  if (!(value instanceof Map))
    return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, unpack(each)]));
  if (value.has('json')) return parseJson(Buffer.from(value.get('json')));
  const { code, message, ...details } = unpack(value.get('error')) as GatewayError;
  return new GatewayError(code, message, details);
}

export function channelOver<Theirs extends Calls, Ours extends Calls>(
  port: MessagePort | Worker,
  ours: Ours,
): Channel<Theirs, Ours> {
  const post = (message: Message): void => {
    const moved = new Set<ArrayBuffer>();
    port.postMessage(pack(message, moved), [...moved]);
  };
  const channel = new Channel<Theirs, Ours>({ post, toFailure: toGatewayError, toError: (error) => error }, ours);
  port.on('message', (message: unknown) => channel.receive(unpack(message) as Message));
  return channel;
}
