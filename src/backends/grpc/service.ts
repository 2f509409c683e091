import type { RemoteSettings } from '../../config/backend-schema.js';
import { readingReply } from '../../core/errors.js';
import { replyIntake, roomIn } from '../../core/memory/intake.js';
import { pickHeaders, totalLength } from '../../core/message.js';
import type { Send } from '../../core/replica.js';
import { parcelOf } from '../../core/replica.js';
import type { Service } from '../../core/service.js';
import type { GrpcBackend } from '../../protocols/grpc.js';
import type { GrpcReply } from './client.js';

/** Writes one model's calls as a backend's messages, and reads the replies. It touches no socket. */
export function grpcService(
  backend: GrpcBackend,
  settings: RemoteSettings,
  send: Send<readonly Buffer[], GrpcReply>,
): Service {
  const { rpc } = backend;
  const isOfAnswer = (name: string) => name.startsWith('x-seldon-alibi-') || settings.replyHeaders.includes(name);
  return async (request, context) => {
    const parts = rpc.request.encodeParts(backend.encode(request));
    const { content } = await send(parcelOf(request, parts, totalLength(parts)), context);
    const room = roomIn(replyIntake(context.memory, settings.maxReplySize), false);
    const response = readingReply(() => backend.decode(rpc.response.decode(content.message), request, room));
    const headers = pickHeaders(content.metadata, isOfAnswer);
    return headers ? { ...response, headers } : response;
  };
}
