import cluster from 'node:cluster';
import { fileURLToPath } from 'node:url';
import type { Settings } from '../../config/schema.js';
import type { Channel } from '../channel.js';
import type { Addresses } from '../gateway.js';
import { channelTo, type PrimaryCalls, type WorkerCalls } from './channel.js';

/** The primary's handle on one worker. */
export class WorkerProcess {
  readonly channel: Channel<WorkerCalls, PrimaryCalls>;
  /** Resolves to its exit code or signal. */
  readonly exited: Promise<number | string>;
  readonly #worker = fork();
  readonly #greeted: Promise<void>;

  constructor(scrape: PrimaryCalls['scrape']) {
    let greet = (): void => undefined;
    this.#greeted = new Promise((resolve) => {
      greet = resolve;
    });
    this.channel = channelTo(this.#worker, { hello: async () => greet(), scrape });
    this.exited = new Promise((resolve) => {
      this.#worker.once('exit', (code, signal) => resolve(signal ?? code));
      // With a process id, an error is only a message that found the worker gone, and 'exit' follows.
      this.#worker.on('error', (error) => this.pid === undefined && resolve(error.message));
    });
  }

  get pid(): number | undefined {
    return this.#worker.process.pid;
  }

  /** Where it cannot serve, the process is ended. */
  async start(settings: Settings): Promise<Addresses> {
    try {
      const ended = await Promise.race([this.#greeted, this.exited]);
      if (ended !== undefined) throw new Error(`a worker process ended as it started (${ended})`);
      return await this.channel.call('start', settings);
    } catch (error) {
      await this.end('SIGKILL');
      throw error;
    }
  }

  async end(signal: 'SIGTERM' | 'SIGKILL'): Promise<void> {
    this.#worker.process.kill(signal);
    await this.exited;
  }
}

function fork(): ReturnType<typeof cluster.fork> {
  const exec = fileURLToPath(new URL('./worker.js', import.meta.url));
  // JSON would turn a metric's NaN into null.
  cluster.setupPrimary({ exec, args: [], serialization: 'advanced' });
  return cluster.fork();
}
