import type { ServerResponse } from 'node:http';
import type { Socket } from 'node:net';

/** Every reply begins with this, so it can be sent before the rest is known. */
const PREFIX = 'HTTP/1.1';
const FIRST_GAP_MS = 2;

/**
 * A client that has only finished sending looks just like one that has left, until something is written to it: the
 * one that has left then resets the connection, which the next write finds. So the start of the reply is sent early,
 * a byte at a time, and taken off the reply itself.
 */
export function probeHalfClosed(socket: Socket, reply: ServerResponse): void {
  // A reply that has begun and not ended is a stream, whose caller had finished sending long before.
  if (reply.headersSent && !reply.writableEnded) socket.destroy();
  if (reply.headersSent || reply.socket !== socket) return;
  const write = socket.write.bind(socket) as (...args: unknown[]) => boolean;
  let sent = 0;
  let timer: NodeJS.Timeout | undefined;
  const probe = (): void => {
    if (sent === PREFIX.length || !socket.writable) return;
    write(PREFIX[sent]);
    timer = setTimeout(probe, FIRST_GAP_MS * 4 ** sent++).unref();
  };
  socket.write = (head: string | Uint8Array, ...rest: unknown[]): boolean => {
    clearTimeout(timer);
    socket.write = write;
    return write(head.slice(sent), ...rest);
  };
  probe();
}
