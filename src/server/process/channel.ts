import type { EventEmitter } from 'node:events';
import { ConfigError, type Problem } from '../../config/problems.js';
import type { Settings } from '../../config/schema.js';
import { messageOf } from '../../core/errors.js';
import type { Addresses } from '../gateway.js';
import type { Snapshot } from './totals.js';

/** What the primary can ask of a worker. */
export type WorkerCalls = {
  start(settings: Settings): Promise<Addresses>;
  announce(): Promise<void>;
  reload(settings: Settings): Promise<boolean>;
  snapshot(): Promise<Snapshot>;
};

/** What a worker can ask of the primary. */
export type PrimaryCalls = {
  /** Its first words. A message sent to it any earlier would find no listener. */
  hello(): Promise<void>;
  scrape(): Promise<string>;
};

type Calls = Record<string, (...args: never[]) => Promise<unknown>>;
type Call = { readonly id: number; readonly name: string; readonly args: never[] };
type Failure = { readonly message: string; readonly problems?: readonly Problem[] };
type Answer = { readonly id: number; readonly value?: unknown; readonly failure?: Failure };

interface Port extends EventEmitter {
  send(message: Call | Answer, callback: (error: Error | null) => void): unknown;
}

/** Calls and their answers between two processes, in both directions. */
export class Channel<Theirs extends Calls, Ours extends Calls> {
  readonly #pending = new Map<number, (answer: Answer) => void>();
  #nextId = 0;

  constructor(
    private readonly port: Port,
    private readonly ours: Ours,
  ) {
    port.on('message', (message: Call | Answer) => ('name' in message ? this.#obey(message) : this.#settle(message)));
    port.on('disconnect', () => {
      for (const id of this.#pending.keys()) this.#abandon(id);
    });
  }

  call<Name extends keyof Theirs & string>(name: Name, ...args: Parameters<Theirs[Name]>): ReturnType<Theirs[Name]> {
    const id = this.#nextId++;
    return new Promise((resolve, reject) => {
      this.#pending.set(id, ({ value, failure }) => {
        if (!failure) resolve(value);
        else reject(failure.problems ? new ConfigError(failure.problems) : new Error(failure.message));
      });
      this.port.send({ id, name, args }, (error) => error && this.#abandon(id));
    }) as ReturnType<Theirs[Name]>;
  }

  async #obey({ id, name, args }: Call): Promise<void> {
    let answer: Answer;
    try {
      answer = { id, value: await this.ours[name]!(...args) };
    } catch (error) {
      const problems = error instanceof ConfigError ? error.problems : undefined;
      answer = { id, failure: { message: messageOf(error), problems } };
    }
    // A caller that has gone needs no answer.
    this.port.send(answer, () => undefined);
  }

  #settle(answer: Answer): void {
    this.#pending.get(answer.id)?.(answer);
    this.#pending.delete(answer.id);
  }

  #abandon(id: number): void {
    this.#settle({ id, failure: { message: 'a worker process ended before it answered' } });
  }
}
