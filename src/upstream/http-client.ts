import { Client, type Dispatcher, Pool } from 'undici';
import type { Cancellation } from '../core/cancellation.js';
import { badReply, GatewayError } from '../core/errors.js';
import { type HttpHeaders, type HttpReply, NO_BODY } from '../core/message.js';
import type { Endpoint } from './endpoint.js';

const CONNECT_TIMEOUT_MS = 3_000;

export interface OutgoingRequest {
  readonly method: 'GET' | 'POST';
  readonly path: string;
  readonly headers: HttpHeaders;
  readonly body?: Buffer;
  /** Whether it is safe to send twice. */
  readonly repeatable: boolean;
}

/** A pool of connections to one address. It resolves whatever the status, and rejects where no whole answer came. */
export class HttpClient {
  readonly #pool: Pool;
  readonly #origin: string;
  readonly #prefix: string;
  readonly #options: Client.Options;

  constructor(
    { url, address, tls }: Endpoint,
    connections: number,
    private readonly maxReplyBytes: number,
  ) {
    this.#origin = `${url.protocol}//${address}`;
    this.#prefix = url.pathname.replace(/\/+$/, '');
    // The deadline is the only time limit on an answer.
    this.#options = { connect: { ...tls, timeout: CONNECT_TIMEOUT_MS }, headersTimeout: 0, bodyTimeout: 0 };
    this.#pool = new Pool(this.#origin, { ...this.#options, connections });
  }

  send(request: OutgoingRequest, cancellation: Cancellation): Promise<HttpReply> {
    return this.#exchange(this.#pool, request, cancellation).catch((error: unknown) => {
      if (!request.repeatable || !wasStaleSocket(error)) throw error;
      // The pool's other idle sockets may be just as stale.
      const fresh = new Client(this.#origin, this.#options);
      return this.#exchange(fresh, request, cancellation).finally(() => void fresh.destroy());
    });
  }

  close(): Promise<void> {
    return this.#pool.close();
  }

  #exchange(dispatcher: Dispatcher, request: OutgoingRequest, cancellation: Cancellation): Promise<HttpReply> {
    return new Promise((resolve, reject) => {
      if (cancellation.reason) throw cancellation.reason;
      const collector = new ReplyCollector(this.maxReplyBytes, resolve, reject);
      cancellation.onCancel((reason) => collector.abort(reason));
      const { method, path, headers, body } = request;
      dispatcher.dispatch({ method, path: this.#prefix + path, headers, body }, collector);
    });
  }
}

class ReplyCollector implements Dispatcher.DispatchHandler {
  #controller: Dispatcher.DispatchController | undefined;
  #aborted: GatewayError | undefined;
  #status = 0;
  #headers: HttpHeaders = {};
  #chunks: Buffer[] = [];
  #size = 0;

  constructor(
    private readonly maxBytes: number,
    private readonly resolve: (reply: HttpReply) => void,
    private readonly reject: (error: GatewayError) => void,
  ) {}

  abort(reason: GatewayError): void {
    this.#aborted = reason;
    this.reject(reason);
    this.#controller?.abort(reason);
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.#controller = controller;
    if (this.#aborted) controller.abort(this.#aborted);
  }

  onResponseStart(_: unknown, status: number, headers: Record<string, string | string[] | undefined>): void {
    this.#status = status;
    for (const name in headers) if (Array.isArray(headers[name])) headers[name] = headers[name].join(', ');
    this.#headers = headers as HttpHeaders;
    this.#checkSize(Number(headers['content-length']));
  }

  onResponseData(_: unknown, chunk: Buffer): void {
    this.#size += chunk.length;
    this.#chunks.push(chunk);
    this.#checkSize(this.#size);
  }

  onResponseEnd(): void {
    const chunks = this.#chunks;
    this.#controller = undefined;
    this.#chunks = [];
    const body = chunks.length > 1 ? Buffer.concat(chunks, this.#size) : (chunks[0] ?? NO_BODY);
    this.resolve({ status: this.#status, headers: this.#headers, body });
  }

  onResponseError(_: unknown, cause: Error & { code?: string }): void {
    this.#controller = undefined;
    const stage = this.#status === 0 ? 'could not be reached' : 'broke off its reply';
    // The cause's own text has the backend's address, which is not the caller's business.
    this.reject(
      new GatewayError('unreachable', `the backend ${stage} (${cause.code ?? cause.name})`, {
        retryable: true,
        cause: Object.assign(cause, { answered: this.#status !== 0 }),
      }),
    );
  }

  #checkSize(size: number): void {
    if (size > this.maxBytes) this.abort(badReply(`it is larger than maxReplySize, ${this.maxBytes} bytes`));
  }
}

/** Whether the backend closed a kept-alive socket just as it was reused. */
function wasStaleSocket(error: unknown): boolean {
  if (!(error instanceof GatewayError) || error.code !== 'unreachable') return false;
  const { code, answered, socket } = error.cause as {
    code?: string;
    answered: boolean;
    socket?: { bytesRead?: number };
  };
  return (
    !answered && (code === 'ECONNRESET' || code === 'EPIPE' || (code === 'UND_ERR_SOCKET' && socket?.bytesRead !== 0))
  );
}
