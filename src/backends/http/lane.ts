import { type Client, type Dispatcher, Pool } from 'undici';
import type { Cancellation } from '../../core/cancellation.js';

/** Starts a call on a pool, and calls `done` once the pool is through with it. */
type Start = (pool: Dispatcher, done: () => void) => void;

/** With more calls under way than this, several replies are likely to be read in one turn of the event loop. */
const FEW_CALLS = 8;

/** A pool of connections with a queue of its own. In undici's, a call that was called off would stay, body and all. */
export class Lane {
  readonly #pool: Pool;
  readonly #waiting = new Set<Start>();
  readonly #deliveries: (() => void)[] = [];
  #running = 0;
  #onEmpty: (() => void) | undefined;

  constructor(
    origin: string,
    options: Client.Options,
    private readonly connections: number,
  ) {
    this.#pool = new Pool(origin, { ...options, connections });
  }

  /** Starts a call now or in its turn, unless it is called off before. */
  enter(start: Start, cancellation: Cancellation): void {
    if (this.#running < this.connections) {
      this.#running++;
      start(this.#pool, this.#handOver);
    } else {
      this.#waiting.add(start);
      cancellation.onCancel(() => this.#waiting.delete(start));
    }
  }

  /**
   * Under load, the replies of one turn go up together, and so are written to their callers together. Most of a small
   * write's cost is waking its reader, who is then still awake for the next.
   */
  deliver(delivery: () => void): void {
    if (this.#running <= FEW_CALLS) delivery();
    else if (this.#deliveries.push(delivery) === 1) setImmediate(this.#deliverAll);
  }

  readonly #deliverAll = (): void => {
    for (const delivery of this.#deliveries.splice(0)) delivery();
  };

  /** Lets every call finish first, the waiting ones too. */
  async close(): Promise<void> {
    if (this.#running > 0) {
      await new Promise<void>((resolve) => {
        this.#onEmpty = resolve;
      });
    }
    await this.#pool.close();
  }

  /** Not at once, since a pool that fails one call is still in the midst of failing those behind it. */
  readonly #handOver = (): void => queueMicrotask(this.#next);

  readonly #next = (): void => {
    const [start] = this.#waiting;
    if (start) {
      this.#waiting.delete(start);
      start(this.#pool, this.#handOver);
    } else if (--this.#running === 0) this.#onEmpty?.();
  };
}
