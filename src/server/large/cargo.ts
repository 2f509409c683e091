import { types } from 'node:util';
import { isMainThread, type MessagePort, type Worker } from 'node:worker_threads';
import { parseJson } from '../../codecs/json/read.js';
import { jsonText } from '../../codecs/json/write.js';
import { GatewayError, toGatewayError } from '../../core/errors.js';
import { mappedBuffer } from '../../core/memory/mapped.js';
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

/** What goes with one message. */
interface Hold {
  readonly moved: Set<ArrayBuffer>;
  /** Its bytes go only to a backend's socket or are copied again, so they may be mapped. */
  readonly isParcel: boolean;
}

function copyOf(bytes: Buffer, { isParcel }: Hold): Uint8Array {
  const mapped = isParcel && mappedBuffer(bytes.length);
  if (!mapped) return new Uint8Array(bytes);
  const copy = new Uint8Array(mapped, 0, bytes.length);
  copy.set(bytes);
  return copy;
}

function pack(value: unknown, hold: Hold): unknown {
  if (typeof value !== 'object' || value === null) return typeof value === 'function' ? undefined : value;
  if (types.isTypedArray(value)) {
    const own = movable.has(value.buffer) ? value : Buffer.isBuffer(value) ? copyOf(value, hold) : value.slice();
    hold.moved.add(own.buffer as ArrayBuffer);
    return own;
  }
  if (Array.isArray(value)) return value.map((item) => pack(item, hold));
  if (value instanceof GatewayError)
    return new Map([['error', pack({ ...value, message: value.message, cause: value.cause }, hold)]]);
  if (value instanceof Error) return value;
  if (value instanceof Map) return new Map([['json', jsonText(value)]]);
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, pack(each, hold)]));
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
    const hold = { moved: new Set<ArrayBuffer>(), isParcel: 'name' in message && message.name === 'send' };
    port.postMessage(pack(message, hold), [...hold.moved]);
  };
  const channel = new Channel<Theirs, Ours>({ post, toFailure: toGatewayError, toError: (error) => error }, ours);
  port.on('message', (message: unknown) => channel.receive(unpack(message) as Message));
  return channel;
}
