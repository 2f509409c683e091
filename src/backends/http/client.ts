import { Client, type Dispatcher } from 'undici';
import type { Cancellation } from '../../core/cancellation.js';
import { GatewayError, toGatewayError } from '../../core/errors.js';
import type { Intake } from '../../core/memory/intake.js';
import { Collector } from '../../core/memory/intake.js';
import { type HttpHeaders, type HttpReply, NO_BODY } from '../../core/message.js';
import type { Endpoint } from '../endpoint.js';
import { Lane } from './lane.js';
import { Pieces } from './pieces.js';

const CONNECT_TIMEOUT_MS = 3_000;

export interface OutgoingRequest {
  readonly method: 'GET' | 'POST';
  readonly path: string;
  readonly headers: HttpHeaders;
  /** Parts need a Content-Length among the headers. */
  readonly body?: Buffer | readonly Buffer[];
  /** Absent for metadata and health checks. */
  readonly model?: string;
  /** Whether it is safe to send twice. */
  readonly repeatable: boolean;
  /** For the reply. */
  readonly intake: Intake;
  /** Set where the reply may be passed on piece by piece. */
  readonly streaming?: { isStream(headers: HttpHeaders): boolean; readonly gapMs: number };
}

/** The connections to one address. It resolves whatever the status, and rejects where no whole answer came. */
export class HttpClient {
  /** By model, so that one that is stuck holds up neither the others nor the health checks. */
  readonly #lanes = new Map<string | undefined, Lane>();
  readonly #origin: string;
  readonly #prefix: string;
  readonly #options: Client.Options;

  constructor(
    { url, address, tls }: Endpoint,
    private readonly connections: number,
  ) {
    this.#origin = `${url.protocol}//${address}`;
    this.#prefix = url.pathname.replace(/\/+$/, '');
    // The deadline is the only time limit on an answer.
    this.#options = { connect: { ...tls, timeout: CONNECT_TIMEOUT_MS }, headersTimeout: 0, bodyTimeout: 0 };
  }

  send(request: OutgoingRequest, cancellation: Cancellation): Promise<HttpReply> {
    return this.#exchange(request, cancellation).catch((error: unknown) => {
      if (!request.repeatable || !wasStaleSocket(error)) throw error;
      // The pool's other idle sockets may be just as stale.
      const fresh = new Client(this.#origin, this.#options);
      return this.#exchange(request, cancellation, fresh).finally(() => void fresh.destroy());
    });
  }

  async close(): Promise<void> {
    await Promise.all([...this.#lanes.values()].map((lane) => lane.close()));
  }

  #exchange(request: OutgoingRequest, cancellation: Cancellation, own?: Dispatcher): Promise<HttpReply> {
    return new Promise((resolve, reject) => {
      if (cancellation.reason) throw cancellation.reason;
      const { method, path, headers, body, model } = request;
      const lane = this.#laneOf(model);
      const collector = new ReplyCollector(request, (reply) => lane.deliver(() => resolve(reply)), reject);
      cancellation.onCancel((reason) => collector.abort(reason));
      lane.enter((pool, done) => {
        collector.onDone = done;
        // undici takes any iterable as a body, though its types do not say so.
        (own ?? pool).dispatch({ method, path: this.#prefix + path, headers, body: body as Buffer }, collector);
      }, cancellation);
    });
  }

  #laneOf(model: string | undefined): Lane {
    let lane = this.#lanes.get(model);
    if (!lane) {
      lane = new Lane(this.#origin, this.#options, this.connections);
      this.#lanes.set(model, lane);
    }
    return lane;
  }
}

class ReplyCollector implements Dispatcher.DispatchHandler {
  /** Called once, when the connection is free again. */
  onDone: (() => void) | undefined;
  #controller: Dispatcher.DispatchController | undefined;
  #aborted: GatewayError | undefined;
  #status = 0;
  #headers: HttpHeaders = {};
  #body: Collector | undefined;
  #pieces: Pieces | undefined;

  constructor(
    private readonly request: Pick<OutgoingRequest, 'intake' | 'streaming'>,
    private readonly resolve: (reply: HttpReply) => void,
    private readonly reject: (error: GatewayError) => void,
  ) {}

  abort(reason: GatewayError): void {
    this.#aborted = reason;
    this.#body?.drop();
    this.#body = undefined;
    this.reject(reason);
    this.#pieces?.destroy(reason);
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
    const { intake, streaming } = this.request;
    if (status === 200 && streaming?.isStream(this.#headers)) {
      this.#pieces = new Pieces(this.#controller!, streaming.gapMs);
      this.resolve({ status, headers: this.#headers, body: NO_BODY, stream: this.#pieces });
      return;
    }
    try {
      this.#body = new Collector(intake, Number(headers['content-length']) || undefined);
    } catch (error) {
      this.abort(toGatewayError(error));
    }
  }

  onResponseData(_: unknown, chunk: Buffer): void {
    try {
      (this.#pieces ?? this.#body)?.add(chunk);
    } catch (error) {
      this.abort(toGatewayError(error));
    }
  }

  onResponseEnd(): void {
    const body = this.#body?.finish() ?? NO_BODY;
    this.#release();
    if (this.#pieces) this.#pieces.push(null);
    else this.resolve({ status: this.#status, headers: this.#headers, body });
  }

  onResponseError(_: unknown, cause: Error & { code?: string }): void {
    this.#body?.drop();
    this.#release();
    if (this.#aborted) return;
    const stage = this.#status === 0 ? 'could not be reached' : 'broke off its reply';
    // The cause's own text has the backend's address, which is not the caller's business.
    const error = new GatewayError('unreachable', `the backend ${stage} (${cause.code ?? cause.name})`, {
      retryable: true,
      cause: Object.assign(cause, { answered: this.#status !== 0 }),
    });
    this.#pieces?.destroy(error);
    this.reject(error);
  }

  #release(): void {
    this.#controller = undefined;
    this.#body = undefined;
    this.onDone?.();
    this.onDone = undefined;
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
