import { ServerInterceptingCall, type ServerInterceptor } from '@grpc/grpc-js';
import { headerIn } from '../../codecs/grpc-metadata.js';
import { GatewayError } from '../../core/errors.js';
import type { Runtime } from '../../runtime/runtime.js';
import { statusOf } from './status.js';

const NO_KEY = new GatewayError('unauthenticated', 'send a valid API key, as a Bearer token or in x-api-key');
const TOO_SLOW = new GatewayError('too_slow', 'the request took too long to arrive');

/**
 * Stands before every method, the libraries' own included. A caller without a key is turned away before any of its
 * message is read, and a single message has `bodyTimeout` to arrive in.
 */
export function gate(runtime: Runtime, isOpen: (path: string) => boolean): ServerInterceptor {
  return ({ path, requestStream }, wire) => {
    let timer: NodeJS.Timeout | undefined;
    return new ServerInterceptingCall(wire, {
      start: (proceed) =>
        proceed({
          onReceiveMetadata(metadata, next) {
            const header = headerIn(metadata);
            const { access, settings } = runtime.deployment;
            const refuse = (error: GatewayError): void => {
              const call = runtime.begin(header);
              wire.sendStatus(statusOf(error, call.replyHeaders()));
              call.end(error.status, error);
            };
            if (!isOpen(path) && !access.identify(header)) return refuse(NO_KEY);
            if (!requestStream) timer = setTimeout(refuse, settings.server.bodyTimeout, TOO_SLOW);
            next(metadata);
          },
          onReceiveHalfClose(next) {
            clearTimeout(timer);
            next();
          },
          onCancel: () => clearTimeout(timer),
        }),
    });
  };
}
