import type { GatewayError } from '../../core/errors.js';
import type { HttpReply } from '../../core/message.js';
import { jsonReply } from '../shared/http/messages.js';

const TYPES: Readonly<Record<number, string>> = {
  401: 'AccessDeniedException',
  403: 'AccessDeniedException',
  429: 'ThrottlingException',
  500: 'InternalFailure',
  502: 'ModelError',
  503: 'ServiceUnavailable',
  504: 'ModelError',
};

/** The route of InvokeEndpoint, as opposed to those of a container. */
export function isEndpoint(path: string): boolean {
  return /\/endpoints\/[^/]+\/invocations\/?$/.test(path);
}

/**
 * AWS's clients pick their exception by the header, and whether to try again by the status. Whatever the model refuses
 * is a ModelError, which InvokeEndpoint gives as a 424, so that the model is not run again.
 */
export function errorReply({ code, status, message, origin, reply: own }: GatewayError, path: string): HttpReply {
  const type = TYPES[status] ?? (origin === 'upstream' ? 'ModelError' : 'ValidationError');
  const original = type === 'ModelError' && { OriginalStatusCode: own?.status ?? status, OriginalMessage: message };
  const isFinal = original && code !== 'unreachable' && isEndpoint(path);
  const reply = jsonReply({ __type: type, Message: message, ...original }, isFinal ? 424 : status);
  return { ...reply, headers: { ...reply.headers, 'x-amzn-errortype': type } };
}
