import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { probeHalfClosed } from './half-close.js';

interface State {
  /** The reply to its latest request, until all of it has been sent. */
  reply?: ServerResponse;
  /** When that reply was first seen written but not taken. */
  unreadSince?: number;
  idleSince: number;
  /** What had arrived by then. Any more is the start of a request. */
  bytesRead: number;
}

/**
 * A server's open connections. Node's own `closeIdleConnections` would cut off a reply that is still being sent,
 * and drop a busy client in the instant between two requests.
 */
export class Connections {
  readonly #states = new Map<Socket, State>();
  #parting = false;

  opened(socket: Socket): void {
    this.#states.set(socket, { idleSince: performance.now(), bytesRead: 0 });
    socket.once('close', () => this.#states.delete(socket));
    socket.once('end', () => {
      const reply = this.#states.get(socket)?.reply;
      if (reply) probeHalfClosed(socket, reply);
    });
  }

  began({ socket }: IncomingMessage, reply: ServerResponse): void {
    const state = this.#states.get(socket);
    if (!state) return;
    state.reply = reply;
    if (this.#parting) reply.setHeader('connection', 'close');
    reply.on('finish', () => {
      state.unreadSince = undefined;
      if (state.reply !== reply) return;
      state.reply = undefined;
      state.idleSince = performance.now();
      state.bytesRead = socket.bytesRead;
    });
  }

  /** From now on, every reply tells its client to take its next request elsewhere. */
  part(): void {
    this.#parting = true;
    for (const { reply } of this.#states.values())
      if (reply?.headersSent === false) reply.setHeader('connection', 'close');
  }

  closeIdle(forMs: number): void {
    const limit = performance.now() - forMs;
    for (const [socket, { reply, idleSince, bytesRead }] of this.#states) {
      if (!reply && idleSince <= limit && socket.bytesRead === bytesRead) socket.destroy();
    }
  }

  /** A reply that its client does not read would be held for as long as the connection lasts. */
  closeUnread(forMs: number): void {
    const now = performance.now();
    for (const [socket, state] of this.#states) {
      if (!state.reply?.writableEnded || socket.writableLength === 0) continue;
      state.unreadSince ??= now;
      if (now - state.unreadSince >= forMs) socket.destroy();
    }
  }
}
