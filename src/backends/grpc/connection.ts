import { type ClientHttp2Session, connect } from 'node:http2';
import { connect as connectTcp } from 'node:net';
import { connect as connectTls } from 'node:tls';
import { HTTP2_SETTINGS, MAX_SESSION_MEGABYTES, widenWindow } from '../../codecs/grpc/frames.js';
import type { Clock } from '../../core/clock.js';
import type { Endpoint } from '../endpoint.js';
import { Keepalive } from './keepalive.js';

const CONNECT_TIMEOUT_MS = 3_000;
/** HTTP/2 never reuses a stream's number, and a connection has 2^30 of them. */
const MAX_CALLS = 2 ** 29;

/** One HTTP/2 connection, until it fails or the server sends it away. */
export class Connection {
  readonly session: ClientHttp2Session;
  readonly #keepalive: Keepalive;
  /** Why it ended, which its streams are not always told. */
  failure: Error | undefined;
  #callsMade = 0;
  #callsOpen = 0;

  constructor({ url, address, tls }: Endpoint, clock: Clock) {
    const colon = address.lastIndexOf(':');
    const to = { host: address.slice(0, colon).replace(/^\[|\]$/g, ''), port: Number(address.slice(colon + 1)) };
    const socket = (tls ? connectTls({ ...to, ...tls, ALPNProtocols: ['h2'] }) : connectTcp(to)).setNoDelay();
    const session = connect(`${tls ? 'https' : 'http'}://${url.host}`, {
      createConnection: () => socket,
      settings: { ...HTTP2_SETTINGS, enablePush: false },
      maxSessionMemory: MAX_SESSION_MEGABYTES,
    });
    const cut = () => session.destroy(Object.assign(new Error('it does not answer'), { code: 'ETIMEDOUT' }));
    const connected = clock.after(CONNECT_TIMEOUT_MS, cut, { background: true });
    const ping = () => void (session.destroyed || session.ping(() => undefined));
    this.session = session;
    this.#keepalive = new Keepalive({ bytesRead: () => socket.bytesRead, ping, cut }, clock);
    session.on('connect', () => {
      connected();
      widenWindow(session);
    });
    session.on('error', (error: Error) => {
      this.failure ??= error;
    });
    session.on('close', () => {
      connected();
      this.#keepalive.close();
      socket.destroy();
    });
  }

  get takesCalls(): boolean {
    return !this.session.closed && !this.session.destroyed;
  }

  began(): void {
    if (this.#callsOpen++ === 0) this.session.ref();
    this.#keepalive.asked();
    if (++this.#callsMade === MAX_CALLS) setImmediate(() => this.session.close());
  }

  ended(wasAnswered: boolean): void {
    if (--this.#callsOpen === 0) this.session.unref();
    this.#keepalive.ended(wasAnswered);
  }
}
