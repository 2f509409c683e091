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

/** AWS's clients pick their exception by the header, not by the status. Whatever the model refuses is a ModelError. */
export function errorReply({ status, message, origin, reply: own }: GatewayError): HttpReply {
  const type = TYPES[status] ?? (origin === 'upstream' ? 'ModelError' : 'ValidationError');
  const original = type === 'ModelError' && { OriginalStatusCode: own?.status ?? status, OriginalMessage: message };
  const reply = jsonReply({ __type: type, Message: message, ...original }, status);
  return { ...reply, headers: { ...reply.headers, 'x-amzn-errortype': type } };
}
