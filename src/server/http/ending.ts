import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Socket } from 'node:net';

/** The replies that wait behind another on their connection. Node does not tell those when it closes. */
const queued = new WeakMap<Socket, Set<() => void>>();

/** The moment at which a reply has been taken, or never will be. It has one listener at a time. */
export class Ending {
  #listener: (() => void) | undefined;
  #isOver = false;

  constructor({ socket }: IncomingMessage, outgoing: ServerResponse) {
    const end = (): void => {
      this.#isOver = true;
      queued.get(socket)?.delete(end);
      this.#listener?.();
    };
    outgoing.on('close', end);
    if (outgoing.socket) return;
    if (!queued.has(socket)) {
      const ends = new Set<() => void>();
      queued.set(socket, ends);
      socket.once('close', () => {
        for (const each of ends) each();
      });
    }
    queued.get(socket)!.add(end);
  }

  readonly listen = (listener: () => void): void => {
    if (this.#isOver) listener();
    else this.#listener = listener;
  };
}
