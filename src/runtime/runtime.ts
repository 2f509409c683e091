import type { DestinationStream } from 'pino';
import { systemResolver } from '../backends/endpoint.js';
import type { Environment } from '../backends/environment.js';
import type { Settings } from '../config/schema.js';
import { maxMemoryOf } from '../config/schema.js';
import { systemClock } from '../core/clock.js';
import { Budget } from '../core/memory/budget.js';
import { createLog } from '../telemetry/log.js';
import { Metrics, type Sampled } from '../telemetry/metrics.js';
import type { Handler, Status } from './call.js';
import { Call } from './call.js';
import { logIdentities, reportChanges } from './changes.js';
import { Deployment } from './deployment.js';
import { NestedCalls } from './nested-calls.js';

export interface RuntimeOptions extends Partial<Pick<Environment, 'clock' | 'random' | 'resolve'>> {
  /** Gets the log's JSON lines, in place of stderr. */
  readonly logStream?: DestinationStream;
}

/** The gateway without its listeners: the current deployment, and the swap from one to the next. */
export class Runtime {
  /** False while the ports are opening, and from the start of a drain. */
  accepting = true;
  #deployment!: Deployment;
  readonly #retiring = new Set<Promise<void>>();
  #lastChange: Promise<unknown> = Promise.resolve();
  #closed = false;

  private constructor(readonly env: Environment) {}

  static async open(settings: Settings, options: RuntimeOptions = {}): Promise<Runtime> {
    const { clock = systemClock, random = Math.random, resolve = systemResolver, logStream } = options;
    const nested = new NestedCalls();
    const runtime: Runtime = new Runtime({
      callModel: (...call) => nested.call(runtime.#deployment, ...call),
      log: createLog(settings.log.level, logStream),
      metrics: new Metrics(() => runtime.#sample()),
      tracer: settings.tracing && (await import('../telemetry/otel.js')).otelTracer(settings.tracing),
      budget: new Budget(maxMemoryOf(settings)),
      clock,
      random,
      resolve,
    });
    runtime.#deployment = await Deployment.open(settings, runtime.env);
    reportChanges(runtime.#deployment, undefined, runtime.env);
    return runtime;
  }

  get deployment(): Deployment {
    return this.#deployment;
  }

  /** Takes one request, on any transport, from its first header to its reply. It never rejects. */
  handle<Reply extends Status>(handler: Handler<Reply>): Promise<Reply> {
    return new Call(this.#deployment, this.env, handler.header).serve(handler);
  }

  /** Swaps in a new config once all of it has opened, and says whether it differed. Reloads run one at a time. */
  reload(settings: Settings): Promise<boolean> {
    return this.#inTurn(async () => {
      const previous = this.#deployment;
      if (this.#closed || previous.isCurrent(settings)) return false;
      this.#deployment = await Deployment.open(settings, this.env, previous);
      this.env.log.level = settings.log.level;
      logIdentities(this.#deployment, previous, this.env.log);
      reportChanges(this.#deployment, previous, this.env);
      this.env.budget.limit = maxMemoryOf(settings);
      const retiring = previous.retire(this.#deployment).finally(() => this.#retiring.delete(retiring));
      this.#retiring.add(retiring);
      return true;
    });
  }

  /** Finishes every request that has begun, then releases the backends. */
  close(): Promise<void> {
    this.accepting = false;
    return this.#inTurn(async () => {
      if (this.#closed) return;
      this.#closed = true;
      await Promise.all([...this.#retiring, this.#deployment.retire()]);
      await this.env.tracer?.close();
    });
  }

  #inTurn<Result>(change: () => Promise<Result>): Promise<Result> {
    const result = this.#lastChange.then(change);
    this.#lastChange = result.catch(() => undefined);
    return result;
  }

  #sample(): Sampled {
    const { models, upstreams } = this.#deployment;
    const replicas = [...upstreams].flatMap(([backend, upstream]) =>
      upstream.peers().map((peer) => ({ backend, replica: peer.name, up: peer.ejectedUntil === undefined })),
    );
    return { memory: this.env.budget, models: models.values(), replicas };
  }
}
