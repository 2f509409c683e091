import { setTimeout as sleep } from 'node:timers/promises';
import { createSecureContext } from 'node:tls';
import { ConfigError } from '../config/problems.js';
import type { Settings } from '../config/schema.js';
import { messageOf } from '../core/errors.js';
import { Runtime, type RuntimeOptions } from '../runtime/runtime.js';
import { exposition, type Scrape } from '../telemetry/timings.js';
import type { GrpcListener } from './grpc/listener.js';
import type { SiteOptions } from './http/app.js';
import { createSite, type Site } from './http/app.js';
import { type Listener, listenHttp, tlsOptions } from './http/listener.js';
import type { App } from './http/pages.js';
import { LargeRequests } from './large/thread.js';

export interface Addresses {
  /** Such as `http://127.0.0.1:8080`. */
  readonly url: string;
  readonly port: number;
  readonly grpcPort?: number;
  /** The ports of mounts that have one, by the number in the config. */
  readonly mountPorts: Readonly<Record<number, number>>;
}

export interface ServerOptions extends RuntimeOptions {
  /** Replaces the text of `/metrics`, where several processes have to be added up. */
  readonly scrape?: Scrape;
}

/** A runtime with its HTTP app and its listeners. */
export class GatewayServer {
  readonly #site: Site;
  readonly #options: SiteOptions;
  readonly #large: LargeRequests;
  readonly #listeners: Listener[] = [];
  readonly #started: Settings;
  #grpc: GrpcListener | undefined;
  #closing: Promise<void> | undefined;

  private constructor(
    readonly runtime: Runtime,
    { scrape = (withTimings) => exposition(runtime.env.metrics.registry, withTimings) }: ServerOptions,
  ) {
    this.#started = runtime.deployment.settings;
    this.#large = new LargeRequests(runtime.env);
    this.#options = { scrape, offload: this.#large.offload };
    this.#site = createSite(runtime, this.#options);
  }

  get app(): App {
    return this.#site.app;
  }

  static async open(settings: Settings, options: ServerOptions = {}): Promise<GatewayServer> {
    checkTls(settings);
    return new GatewayServer(await Runtime.open(settings, options), options);
  }

  /** It is unready until every port is open. */
  async listen(): Promise<Addresses> {
    this.runtime.accepting = false;
    try {
      return await this.#openPorts();
    } finally {
      this.runtime.accepting = this.#closing === undefined;
      this.#grpc?.report();
    }
  }

  async #openPorts(): Promise<Addresses> {
    const { server, mounts } = this.runtime.deployment.settings;
    const open = async (opening: Promise<Listener>): Promise<number> => {
      const listener = await opening;
      this.#listeners.push(listener);
      return listener.port;
    };
    const port = await open(listenHttp(this.#site.onRequest, server.port, server));
    const mountPorts: Record<number, number> = {};
    for (const own of new Set(mounts.flatMap((mount) => mount.port ?? []))) {
      mountPorts[own] = await open(
        listenHttp(createSite(this.runtime, { port: own, ...this.#options }).onRequest, own, server),
      );
    }
    if (server.grpcPort !== undefined) {
      const { listenGrpc } = await import('./grpc/listener.js');
      this.#grpc = await listenGrpc(this.runtime, this.#large.offload, server.grpcPort, server);
      this.#listeners.push(this.#grpc);
    }
    const host = ['0.0.0.0', '::'].includes(server.host) ? '127.0.0.1' : server.host;
    const url = `${server.tls ? 'https' : 'http'}://${host.includes(':') ? `[${host}]` : host}:${port}`;
    return { url, port, grpcPort: this.#grpc?.port, mountPorts };
  }

  /** Serves a new config, or throws and goes on with the old. Says whether anything had changed. */
  async reload(settings: Settings): Promise<boolean> {
    checkTls(settings);
    const changed = await this.runtime.reload(settings);
    if (!changed) return false;
    for (const listener of this.#listeners) listener.update?.(settings.server);
    const [before, after] = [this.#started, settings].map(fixedAtStart);
    const keys = Object.keys(after!).filter((key) => JSON.stringify(before![key]) !== JSON.stringify(after![key]));
    if (keys.length > 0) this.runtime.env.log.warn({ keys }, 'these changes take effect only after a restart');
    return true;
  }

  /** Goes unready, finishes what is in flight, and releases everything. */
  close(): Promise<void> {
    this.#closing ??= this.#drain();
    return this.#closing;
  }

  async #drain(): Promise<void> {
    const { runtime } = this;
    const { drainDelay, drainTimeout } = runtime.deployment.settings.server;
    runtime.accepting = false;
    this.#grpc?.report();
    if (drainDelay > 0 && this.#listeners.length > 0) await sleep(drainDelay);
    for (const model of runtime.deployment.models.values()) model.drain();
    await Promise.all(this.#listeners.map((listener) => listener.close(drainTimeout)));
    await runtime.close();
    await this.#large.close();
  }
}

function fixedAtStart({ server, mounts, tracing }: Settings): Record<string, unknown> {
  const { host, port, grpcPort, workers, headersTimeout, bodyTimeout, keepAliveTimeout, tls } = server;
  const mountPorts = [...new Set(mounts.flatMap((mount) => mount.port ?? []))];
  const tlsMode = tls && (tls.clientCa === undefined ? 'server' : 'mutual');
  return {
    host,
    port,
    grpcPort,
    workers,
    headersTimeout,
    bodyTimeout,
    keepAliveTimeout,
    tls: tlsMode,
    mountPorts,
    tracing,
  };
}

function checkTls({ server }: Settings): void {
  try {
    if (server.tls) createSecureContext(tlsOptions(server));
  } catch (error) {
    throw new ConfigError([{ path: ['server', 'tls'], atKey: true, message: messageOf(error) }]);
  }
}
