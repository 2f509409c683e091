import { ServerInterceptingCall, type ServerInterceptor } from '@grpc/grpc-js';
import { headerIn } from '../../codecs/grpc-metadata.js';
import { GatewayError } from '../../core/errors.js';
import { NO_KEY } from '../../runtime/call.js';
import type { Runtime } from '../../runtime/runtime.js';
import { refusal } from './calls.js';
import { statusOf } from './status.js';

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
            const refuse = async (error: GatewayError): Promise<void> => {
              const answer = () => Promise.reject(error);
              const { headers } = await runtime.handle({ header, isOpen: () => true, answer, refuse: refusal });
              wire.sendStatus(statusOf(error, headers));
            };
            if (!isOpen(path) && !access.identify(header)) return void refuse(NO_KEY);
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
