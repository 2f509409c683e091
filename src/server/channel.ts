import { type Deferred, deferred } from '../core/concurrency.js';

type Calls = Record<string, (...args: never[]) => unknown>;
type Question = { readonly id?: number; readonly name: string; readonly args: unknown[] };
type Answer = { readonly id: number; readonly value?: unknown; readonly failure?: unknown };
export type Message = Question | Answer;

/** Carries messages to the other side. An error needs a form in which it can cross. */
export interface Port {
  post(message: Message): void;
  toFailure(error: unknown): unknown;
  toError(failure: unknown): unknown;
}

/** Calls and their answers between two processes or threads, in both directions. */
export class Channel<Theirs extends Calls, Ours extends Calls> {
  readonly #pending = new Map<number, Deferred<unknown>>();
  #nextId = 0;
  #failure: Error | undefined;

  constructor(
    private readonly port: Port,
    private readonly ours: Ours,
  ) {}

  call<Name extends keyof Theirs & string>(
    name: Name,
    ...args: Parameters<Theirs[Name]>
  ): Promise<Awaited<ReturnType<Theirs[Name]>>> {
    if (this.#failure) return Promise.reject(this.#failure);
    const id = this.#nextId++;
    const answer = deferred<unknown>();
    this.port.post({ id, name, args });
    this.#pending.set(id, answer);
    return answer.promise as never;
  }

  /** A call that needs no answer. */
  tell<Name extends keyof Theirs & string>(name: Name, ...args: Parameters<Theirs[Name]>): void {
    if (!this.#failure) this.port.post({ name, args });
  }

  receive(message: Message): void {
    if ('name' in message) {
      void this.#obey(message);
      return;
    }
    const answer = this.#pending.get(message.id);
    this.#pending.delete(message.id);
    if ('failure' in message) answer?.reject(this.port.toError(message.failure));
    else answer?.resolve(message.value);
  }

  /** The other side is gone. */
  close(failure: Error): void {
    this.#failure ??= failure;
    for (const answer of this.#pending.values()) answer.reject(failure);
    this.#pending.clear();
  }

  async #obey({ id, name, args }: Question): Promise<void> {
    try {
      const value = await this.ours[name]!(...(args as never[]));
      if (id !== undefined) this.port.post({ id, value });
    } catch (error) {
      if (id !== undefined) this.port.post({ id, failure: this.port.toFailure(error) });
    }
  }
}

export type { Calls };
