import { DIALECTS } from '../../protocols/derived.js';
import type { Handler } from '../../runtime/call.js';
import type { GrpcTask } from '../large/task.js';
import { type GrpcDialect, type GrpcReply, Inference } from './calls.js';

export const GRPC_DIALECTS: readonly GrpcDialect[] = await Promise.all(
  DIALECTS.flatMap(({ name, grpc }) => grpc?.().then((frontend) => ({ protocol: name, ...frontend })) ?? []),
);

/** For a message that the main thread has read. */
export function handlerOfMessage({ path, headers, body, timeoutMs }: GrpcTask): Handler<GrpcReply> {
  const dialect = GRPC_DIALECTS.find(
    ({ inference, stream }) => inference.rpc.path === path || stream?.rpc.path === path,
  )!;
  const inference = new Inference(
    dialect,
    dialect.inference.rpc.path === path ? dialect.inference : dialect.stream!,
    headers,
  );
  return {
    header: (name) => headers[name],
    answer: (call) => inference.answer(call, body, timeoutMs),
    refuse: (error) => inference.refuse(error),
  };
}
