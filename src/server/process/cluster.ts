import { setTimeout as sleep } from 'node:timers/promises';
import type { Settings } from '../../config/schema.js';
import { messageOf } from '../../core/errors.js';
import { createLog, type Log } from '../../telemetry/log.js';
import { Metrics } from '../../telemetry/metrics.js';
import type { Addresses } from '../gateway.js';
import type { Host } from './host.js';
import { Totals } from './totals.js';
import { WorkerProcess } from './worker-process.js';

/** The pause before a worker is replaced. It doubles while replacements fail, or die younger than the longest pause. */
const FIRST_RESTART_MS = 100;
const LONGEST_RESTART_MS = 30_000;
/** A worker that takes longer to report its metrics is counted as it was last seen. */
const SNAPSHOT_TIMEOUT_MS = 3_000;
/** How long after the drain's own limits a worker that has not ended is killed. */
const EXIT_GRACE_MS = 5_000;

/** Serves through worker processes. The primary alone reads the config, so all of them get the same one. */
export class Cluster implements Host {
  addresses!: Addresses;
  readonly log: Log;
  readonly metrics = new Metrics(() => ({ memory: { used: 0, limit: 0 }, models: [], replicas: [] }));
  readonly #alive = new Set<WorkerProcess>();
  readonly #serving = new Set<WorkerProcess>();
  readonly #totals = new Totals<WorkerProcess>();
  readonly #first: Settings;
  #settings: Settings;
  #lastChange: Promise<unknown> = Promise.resolve();
  #draining = false;

  private constructor(settings: Settings) {
    this.#first = settings;
    this.#settings = settings;
    this.log = createLog(settings.log.level);
  }

  /** Resolves once every worker listens. If one cannot, none is left running. */
  static async start(settings: Settings): Promise<Cluster> {
    const cluster = new Cluster(settings);
    try {
      const workers = await Promise.all(Array.from({ length: settings.server.workers }, () => cluster.#startWorker()));
      for (const worker of workers) void cluster.#keepAlive(worker);
      return cluster;
    } catch (error) {
      await cluster.#endAll('SIGKILL');
      throw error;
    }
  }

  async announce(): Promise<void> {
    await [...this.#serving][0]?.channel.call('announce');
  }

  reload(settings: Settings): Promise<boolean> {
    return this.#inTurn(async () => {
      const workers = [...this.#serving];
      const results = await Promise.allSettled(workers.map(({ channel }) => channel.call('reload', settings)));
      const changed = workers.filter((_, at) => results[at]!.status === 'fulfilled' && results[at]!.value);
      const failure = results.find((result) => result.status === 'rejected');
      if (failure) {
        await Promise.allSettled(changed.map(({ channel }) => channel.call('reload', this.#settings)));
        throw failure.reason;
      }
      this.#settings = settings;
      this.log.level = settings.log.level;
      return changed.length > 0;
    });
  }

  async drain(): Promise<void> {
    this.#draining = true;
    const { drainDelay, drainTimeout } = this.#settings.server;
    const cutOff = setTimeout(() => void this.#endAll('SIGKILL'), drainDelay + drainTimeout + EXIT_GRACE_MS);
    await this.#endAll('SIGTERM');
    clearTimeout(cutOff);
  }

  async #startWorker(): Promise<WorkerProcess> {
    const worker = new WorkerProcess((withTimings) => this.#scrape(withTimings));
    this.#alive.add(worker);
    void worker.exited.then(() => {
      this.#alive.delete(worker);
      this.#serving.delete(worker);
      this.#totals.retire(worker);
    });
    this.addresses = await worker.start(onSamePorts(this.#settings, this.#first));
    if (this.#alive.has(worker)) this.#serving.add(worker);
    return worker;
  }

  /** Keeps one worker's place filled until the drain. */
  async #keepAlive(first: WorkerProcess): Promise<void> {
    let worker: WorkerProcess | undefined = first;
    for (let pauseMs = FIRST_RESTART_MS; !this.#draining; pauseMs = Math.min(2 * pauseMs, LONGEST_RESTART_MS)) {
      if (worker) {
        const startedAt = performance.now();
        const cause = await worker.exited;
        if (this.#draining) return;
        if (performance.now() - startedAt > LONGEST_RESTART_MS) pauseMs = FIRST_RESTART_MS;
        this.log.warn({ worker: worker.pid, cause }, 'a worker ended');
      }
      await sleep(pauseMs);
      worker = await this.#inTurn(() => this.#replacement(pauseMs));
    }
  }

  async #replacement(afterMs: number): Promise<WorkerProcess | undefined> {
    if (this.#draining) return undefined;
    try {
      const worker = await this.#startWorker();
      this.log.info({ worker: worker.pid, afterMs }, 'a worker was replaced');
      return worker;
    } catch (error) {
      if (!this.#draining) this.log.error({ problems: messageOf(error).split('\n'), afterMs }, 'a worker cannot start');
      return undefined;
    }
  }

  async #scrape(withTimings: boolean): Promise<string> {
    const reports = [...this.#serving].map(async (worker) => {
      const snapshot = await worker.channel.call('snapshot');
      if (this.#alive.has(worker)) this.#totals.record(worker, snapshot);
    });
    await Promise.race([Promise.allSettled(reports), sleep(SNAPSHOT_TIMEOUT_MS)]);
    return this.#totals.text(await this.metrics.registry.getMetricsAsJSON(), withTimings);
  }

  async #endAll(signal: 'SIGTERM' | 'SIGKILL'): Promise<void> {
    await Promise.all([...this.#alive].map((worker) => worker.end(signal)));
  }

  /** Reloads and replacements take turns, so that no worker starts on a config that the others are leaving. */
  #inTurn<Result>(change: () => Promise<Result>): Promise<Result> {
    const result = this.#lastChange.then(change);
    this.#lastChange = result.catch(() => undefined);
    return result;
  }
}

/** A reload moves no port, so a later worker has to listen where and how the first ones do. */
function onSamePorts(settings: Settings, first: Settings): Settings {
  const { host, port, grpcPort, tls } = first.server;
  return {
    ...settings,
    server: { ...settings.server, host, port, grpcPort, tls: tls && (settings.server.tls ?? tls) },
  };
}
