import { setTimeout as sleep } from 'node:timers/promises';
import { Agent, request } from 'undici';
import type { HttpHeaders, HttpMessage } from '../../core/message.js';
import type { SinkObserver } from './observer.js';

const AT_ONCE = 8;
const [FIRST_PAUSE_MS, MAX_PAUSE_MS] = [100, 1_600];
const TIMEOUT_MS = 5_000;
const MAX_WAITING = 10_000;
const MAX_WAITING_BYTES = 16 * 2 ** 20;
/** How long a closing gateway waits for the sink. */
const CLOSE_WAIT_MS = 2_000;

/** Posts events to one URL, each once. */
export class EventSender {
  readonly #waiting: HttpMessage[] = [];
  readonly #senders = new Set<Promise<void>>();
  readonly #givingUp = new AbortController();
  #waitingBytes = 0;
  #agent: Agent | undefined;

  constructor(
    private readonly url: string,
    private readonly headers: HttpHeaders,
    private readonly observer: SinkObserver,
  ) {}

  get isBackedUp(): boolean {
    return this.#waiting.length >= MAX_WAITING || this.#waitingBytes > MAX_WAITING_BYTES;
  }

  add(event: HttpMessage): void {
    if (this.isBackedUp) {
      this.observer.drop('backlog');
      return;
    }
    this.#waiting.push(event);
    this.#waitingBytes += event.body.length;
    if (this.#senders.size >= AT_ONCE) return;
    const sender = this.#sendAll().finally(() => this.#senders.delete(sender));
    this.#senders.add(sender);
  }

  async close(): Promise<void> {
    const giveUp = setTimeout(() => {
      this.observer.drop('backlog', this.#waiting.splice(0).length);
      this.#givingUp.abort();
      void this.#agent?.destroy();
    }, CLOSE_WAIT_MS);
    await Promise.all(this.#senders);
    clearTimeout(giveUp);
    await this.#agent?.destroy();
  }

  async #sendAll(): Promise<void> {
    this.#agent ??= new Agent({ connectTimeout: TIMEOUT_MS, headersTimeout: TIMEOUT_MS, bodyTimeout: TIMEOUT_MS });
    let pauseMs = FIRST_PAUSE_MS;
    for (let event = this.#waiting.shift(); event; event = this.#waiting.shift()) {
      const { headers, body } = event;
      this.#waitingBytes -= body.length;
      try {
        const reply = await request(this.url, {
          method: 'POST',
          headers: { ...headers, ...this.headers },
          body,
          dispatcher: this.#agent,
        });
        await reply.body.dump();
        if (reply.statusCode >= 300) throw new Error(`it answered ${reply.statusCode}`);
        this.observer.done(1);
        pauseMs = FIRST_PAUSE_MS;
      } catch (error) {
        this.observer.drop('failed', 1, error);
        // A sink that refuses at once would otherwise have the gateway spend its time on connecting.
        await sleep(pauseMs, undefined, { signal: this.#givingUp.signal }).catch(() => undefined);
        pauseMs = Math.min(2 * pauseMs, MAX_PAUSE_MS);
      }
    }
  }
}
