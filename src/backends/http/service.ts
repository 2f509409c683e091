import type { RemoteSettings } from '../../config/backend-schema.js';
import { GatewayError, readingReply } from '../../core/errors.js';
import { replyIntake, roomIn } from '../../core/memory/intake.js';
import { type HttpMessage, type HttpReply, lengthOf } from '../../core/message.js';
import type { Send } from '../../core/replica.js';
import { parcelOf, relayedHeaders } from '../../core/replica.js';
import type { Service } from '../../core/service.js';
import type { Backend } from '../../protocols/http.js';
import { ReplyHeaders } from './reply-headers.js';

/** How servers say that they cannot read a type of body, or write a type of reply. */
const WRONG_TYPE = /unsupported (accept|content)|(content|accept).{0,60}(not supported|not an accepted)/i;

export interface HttpCall {
  readonly path: string;
  readonly message: HttpMessage;
  /** The caller speaks the server's protocol, and so gets its own words for a failure. */
  readonly isNative: boolean;
  readonly streams: boolean | undefined;
}

/** Writes one model's calls in a backend's protocol, and reads the replies. It touches no socket. */
export function httpService(backend: Backend, settings: RemoteSettings, send: Send<HttpCall, HttpReply>): Service {
  const replyHeaders = new ReplyHeaders(backend, settings);
  /** The model has refused the default form, and taken the spare one. */
  let takesSpareForm = false;

  const call: Service = async (request, context) => {
    const { relay, carriage } = request;
    const message = relay
      ? {
          headers: relayedHeaders(relay.headers, backend),
          body: backend.addressed?.(relay.body, request.model) ?? relay.body,
        }
      : (carriage?.write(request.inputs) ?? backend.encode(request));
    const path = backend.path(request) + (relay?.query && backend.relaysQuery ? `?${relay.query}` : '');
    const isNative = (relay ?? carriage) !== undefined;
    const parcel = parcelOf(request, { path, message, isNative, streams: request.streams }, lengthOf(message));
    const { content: reply, session } = await send(parcel, context);

    const read = () =>
      readingReply(() =>
        backend.decode(reply, request, roomIn(replyIntake(context.memory, settings.maxReplySize), false)),
      );
    if (relay) return { outputs: [], relay: replyHeaders.relayed(reply), read, session };
    const response = carriage?.read?.(reply) ?? read();
    const headers = replyHeaders.ofAnswer(reply);
    return headers || response.relay
      ? { headers, session, ...response, relay: response.relay && replyHeaders.relayed(response.relay) }
      : response;
  };

  return (request, context) => {
    const form = request.formIsGuess ? backend.spareForm?.(request) : undefined;
    if (form === undefined) return call(request, context);
    if (takesSpareForm) return call({ ...request, form }, context);
    return call(request, context).catch(async (error: unknown) => {
      const isWrongType =
        error instanceof GatewayError && (error.code === 'unsupported_media' || WRONG_TYPE.test(error.message));
      if (!isWrongType) throw error;
      const response = await call({ ...request, form }, context);
      takesSpareForm = true;
      return response;
    });
  };
}
