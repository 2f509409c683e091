import { Agent, request } from 'undici';
import type { z } from 'zod';
import type { Answer, Probe } from '../../protocols/recognition.js';

const TIMEOUT_MS = 5_000;
const MAX_REPLY_BYTES = 16 * 2 ** 20;

class TextAnswer implements Answer {
  constructor(
    readonly status: number,
    readonly text: string,
  ) {}

  as<Schema extends z.ZodType>(schema: Schema): z.output<Schema> | undefined {
    try {
      return schema.parse(JSON.parse(this.text));
    } catch {
      return undefined;
    }
  }
}

interface Question {
  readonly method: string;
  readonly headers?: Record<string, string>;
  readonly body?: string;
}

/** No HTTP answer came. */
export class NoAnswer extends Error {
  /** Something listens there, in another protocol. */
  readonly connected: boolean;

  constructor(url: string, cause: Error & { code?: unknown }) {
    const code = typeof cause.code === 'string' ? cause.code : cause.name;
    super(`${url} could not be reached (${code === 'TimeoutError' ? `no answer in ${TIMEOUT_MS / 1000} s` : code})`);
    this.connected = cause.name === 'HTTPParserError' || ['UND_ERR_SOCKET', 'ECONNRESET'].includes(code);
  }
}

/** Asks one HTTP server about itself. It follows no redirect, so no other address is ever called. */
export class HttpProbe implements Probe {
  readonly #agent = new Agent({ maxResponseSize: MAX_REPLY_BYTES });
  readonly #answers = new Map<string, Promise<Answer>>();

  constructor(
    readonly url: string,
    private readonly headers: Readonly<Record<string, string>> = {},
  ) {}

  get(path: string): Promise<Answer> {
    return this.#ask(path, { method: 'GET' });
  }

  post(path: string, type: string, body: string): Promise<Answer> {
    return this.#ask(path, { method: 'POST', headers: { 'content-type': type }, body });
  }

  close(): Promise<void> {
    return this.#agent.destroy();
  }

  #ask(path: string, message: Question): Promise<Answer> {
    const key = JSON.stringify([path, message]);
    if (!this.#answers.has(key)) this.#answers.set(key, this.#send(path, message));
    return this.#answers.get(key)!;
  }

  async #send(path: string, message: Question): Promise<Answer> {
    try {
      const options = {
        ...message,
        headers: { ...message.headers, ...this.headers },
        dispatcher: this.#agent,
        signal: AbortSignal.timeout(TIMEOUT_MS),
        reset: true,
      };
      const { statusCode, body } = await request(this.url + path, options);
      return new TextAnswer(statusCode, await body.text());
    } catch (error) {
      throw new NoAnswer(this.url, error as Error);
    }
  }
}
