import type { RemoteSettings } from '../../config/backend-schema.js';
import { type HttpHeaders, type HttpReply, pickHeaders } from '../../core/message.js';
import type { Backend } from '../../protocols/http.js';

/** Reply headers that say something about the answer, and so reach the caller of any protocol. */
const ANSWER_HEADERS = /^(x-seldon-alibi-|x-amzn-sagemaker-(custom-attributes|closed-session-id)$)/;
/** Those that belong to a relayed body. */
const BODY_HEADERS = /^(ce-|(content-type|content-encoding|inference-header-content-length|seldon-puid|retry-after)$)/;

/** These ask any proxy further on to pass each piece along at once. */
const UNBUFFERED = { 'cache-control': 'no-cache', 'x-accel-buffering': 'no' };

/** Which of a backend's reply headers reach a caller. */
export class ReplyHeaders {
  constructor(
    private readonly backend: Backend,
    private readonly settings: RemoteSettings,
  ) {}

  ofAnswer({ headers }: HttpReply): HttpHeaders | undefined {
    return pickHeaders(headers, this.#isOfAnswer);
  }

  relayed({ status, headers, body, stream }: HttpReply): HttpReply {
    const isKept = (name: string) =>
      BODY_HEADERS.test(name) || this.#isOfAnswer(name) || this.backend.relayedHeaders?.test(name);
    return { status, headers: { ...(stream && UNBUFFERED), ...pickHeaders(headers, isKept) }, body, stream };
  }

  readonly #isOfAnswer = (name: string): boolean =>
    ANSWER_HEADERS.test(name) || name === this.backend.sessionHeader || this.settings.replyHeaders.includes(name);
}
