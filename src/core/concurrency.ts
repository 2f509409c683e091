import type { Cancellation } from './cancellation.js';

/** Maps in order with at most `width` tasks running. After a failure it starts no more. */
export async function mapLimited<Item, Result>(
  items: readonly Item[],
  width: number,
  task: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const results = new Array<Result>(items.length);
  let next = 0;
  async function work(): Promise<void> {
    while (next < items.length) {
      const at = next++;
      try {
        results[at] = await task(items[at]!);
      } catch (error) {
        next = items.length;
        throw error;
      }
    }
  }
  await Promise.all(Array.from({ length: Math.min(width, items.length) }, work));
  return results;
}

/** Does the work on the first call, and gives every call its outcome. A failure is always a rejection. */
export function lazily<Result>(work: () => Soon<Result>): () => Soon<Result> {
  let result: Soon<Result> | undefined;
  return () => {
    try {
      result ??= work();
    } catch (error) {
      result = Promise.reject(error);
    }
    return result;
  };
}

/** A result that is seldom waited for. Each promise on a request's path is some 1% of a small request's cost. */
export type Soon<Result> = Result | Promise<Result>;

export function andThen<Value, Result>(value: Soon<Value>, next: (value: Value) => Soon<Result>): Soon<Result> {
  return value instanceof Promise ? value.then(next) : next(value);
}

/** A `catch` for work that may or may not wait. */
export function recovering<Result>(work: () => Soon<Result>, recover: (error: unknown) => Soon<Result>): Soon<Result> {
  try {
    const result = work();
    return result instanceof Promise ? result.catch(recover) : result;
  } catch (error) {
    return recover(error);
  }
}

/** Lets `width` tasks run at once. The others wait in order, unless they are called off first. */
export class Turnstile {
  readonly #waiting = new Set<() => void>();
  #running = 0;

  constructor(private readonly width: number) {}

  async run<Result>(cancellation: Cancellation, task: () => Promise<Result>): Promise<Result> {
    if (this.#running < this.width) this.#running++;
    else {
      await new Promise<void>((resolve, reject) => {
        this.#waiting.add(resolve);
        cancellation.onCancel((reason) => this.#waiting.delete(resolve) && reject(reason));
      });
    }
    try {
      return await task();
    } finally {
      const [next] = this.#waiting;
      if (next && this.#waiting.delete(next)) next();
      else this.#running--;
    }
  }
}

export interface Deferred<Value> {
  readonly promise: Promise<Value>;
  resolve(value: Value): void;
  reject(reason: unknown): void;
}

/** `Promise.withResolvers`, which Node 20 lacks. */
export function deferred<Value>(): Deferred<Value> {
  let resolve!: Deferred<Value>['resolve'];
  let reject!: Deferred<Value>['reject'];
  const promise = new Promise<Value>((yes, no) => {
    resolve = yes;
    reject = no;
  });
  return { promise, resolve, reject };
}

export function sharedIntegers(count: number): Int32Array {
  return new Int32Array(new SharedArrayBuffer(count * Int32Array.BYTES_PER_ELEMENT));
}
