import { Client, connectivityState, credentials, type Metadata, type StatusObject, status } from '@grpc/grpc-js';
import type { Cancellation } from '../../core/cancellation.js';
import { badReply } from '../../core/errors.js';
import type { Endpoint } from '../endpoint.js';
import { failureOf, unreachable } from './failure.js';

const CONNECT_TIMEOUT_MS = 3_000;
/** HTTP/2's default of 64 KiB would cost a large reply many round trips. */
const WINDOW_BYTES = 4 * 2 ** 20;

export interface OutgoingCall {
  readonly path: string;
  readonly message: Buffer;
  readonly metadata: Metadata;
  readonly timeoutMs: number;
  readonly cancellation?: Cancellation;
}

export interface GrpcReply {
  readonly message: Buffer;
  /** Its headers and its trailers. */
  readonly metadata: Metadata;
}

const asIs = (bytes: Buffer): Buffer => bytes;

/** One channel to one address. It rejects with a GatewayError for any status but OK. */
export class GrpcClient {
  readonly #client: Client;
  readonly #prefix: string;
  readonly #calls = new Set<Promise<unknown>>();

  constructor(
    { url, address, tls }: Endpoint,
    authority: string,
    private readonly maxReplyBytes: number,
  ) {
    this.#prefix = url.pathname.replace(/\/+$/, '');
    const secrets = tls ? credentials.createSsl(tls.ca, tls.key, tls.cert) : credentials.createInsecure();
    this.#client = new Client(`dns:${address}`, secrets, {
      'grpc.default_authority': authority,
      ...(tls?.servername !== undefined && { 'grpc.ssl_target_name_override': tls.servername }),
      'grpc.max_receive_message_length': maxReplyBytes,
      'grpc-node.flow_control_window': WINDOW_BYTES,
      // Calls fail at once while the channel backs off, so a server that is back must be noticed soon.
      'grpc.initial_reconnect_backoff_ms': 50,
      'grpc.max_reconnect_backoff_ms': 250,
      'grpc.dns_min_time_between_resolutions_ms': 1_000,
      // The config alone says where calls go and how.
      'grpc.enable_http_proxy': 0,
      'grpc.service_config_disable_resolution': 1,
      'grpc.use_local_subchannel_pool': 1,
      'grpc.enable_channelz': 0,
    });
  }

  send(outgoing: OutgoingCall): Promise<GrpcReply> {
    const sending = this.#send(outgoing).finally(() => this.#calls.delete(sending));
    this.#calls.add(sending);
    return sending;
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.#calls);
    this.#client.close();
  }

  #send({ path, message, metadata, timeoutMs, cancellation }: OutgoingCall): Promise<GrpcReply> {
    return new Promise((resolve, reject) => {
      if (cancellation?.reason) throw cancellation.reason;
      let headers: Metadata | undefined;
      let reply: Buffer | undefined;
      const options = { deadline: Math.ceil(Date.now() + timeoutMs) };
      const call = this.#client.makeUnaryRequest(
        this.#prefix + path,
        asIs,
        asIs,
        message,
        metadata,
        options,
        (_, bytes) => {
          reply = bytes;
        },
      );
      const abort = (reason: Error): void => {
        reject(reason);
        call.cancel();
      };
      const connecting = this.#unlessConnected(() => abort(unreachable('could not be reached', 'ETIMEDOUT')));
      cancellation?.onCancel(abort);
      call.on('metadata', (received: Metadata) => {
        headers = received;
        clearTimeout(connecting);
      });
      call.on('status', (outcome: StatusObject) => {
        clearTimeout(connecting);
        if (outcome.code !== status.OK) return reject(failureOf(outcome, headers !== undefined, this.maxReplyBytes));
        if (!reply) return reject(badReply('it has no message'));
        if (headers) outcome.metadata.merge(headers);
        resolve({ message: reply, metadata: outcome.metadata });
      });
    });
  }

  /** grpc-js would hold a call for as long as the operating system takes to give up on an address. */
  #unlessConnected(giveUp: () => void): NodeJS.Timeout | undefined {
    const state = () => this.#client.getChannel().getConnectivityState(false);
    if (state() === connectivityState.READY) return undefined;
    return setTimeout(() => state() === connectivityState.CONNECTING && giveUp(), CONNECT_TIMEOUT_MS);
  }
}
