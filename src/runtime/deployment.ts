import { isDeepStrictEqual } from 'node:util';
import type { Environment } from '../backends/environment.js';
import { withLocalFolders } from '../backends/hub/locate.js';
import { openUpstream, type Upstream, upstreamFingerprint } from '../backends/upstream.js';
import { fingerprintOf } from '../config/files.js';
import { dependenciesOf } from '../config/links.js';
import { ConfigError, type Problem } from '../config/problems.js';
import type { Settings } from '../config/schema.js';
import { deferred } from '../core/concurrency.js';
import { messageOf } from '../core/errors.js';
import type { FileSnapshot } from '../core/files.js';
import { filesRead } from '../core/files.js';
import type { Model } from '../model/model.js';
import type { MainThread } from '../model/stack.js';
import { assembleModel } from '../model/stack.js';
import { Access } from './access.js';

/** One config, ready to serve. It never changes: a reload builds another, and requests finish on the one they began with. */
export class Deployment {
  readonly access: Access;
  /** The small files that its models were built from. */
  readonly files: FileSnapshot;
  /** Resolves once it has retired and its last request has ended. */
  readonly ended = deferred<void>();
  readonly models: ReadonlyMap<string, Model>;
  /** Each model, with everything that it was made from. */
  readonly #built = new Map<string, { readonly model: Model; readonly parts: readonly unknown[] }>();
  /** Models keep this, so it must not lead to the deployment before. */
  readonly #modelOf = (name: string): Model => this.#built.get(name)!.model;
  #requests = 0;
  #onIdle: (() => void) | undefined;

  private constructor(
    readonly settings: Settings,
    readonly fingerprint: string,
    readonly upstreams: ReadonlyMap<string, Upstream>,
    env: Environment,
    previous: Deployment | undefined,
    private readonly mainOf?: (model: string) => MainThread,
  ) {
    const sameKeys = previous && isDeepStrictEqual(settings.auth, previous.settings.auth);
    this.access = sameKeys ? previous.access : new Access(settings.auth?.keys, env.clock);
    const problems = new Map<string, Problem>();
    const names = Object.keys(settings.models);
    for (const name of names) {
      try {
        this.#build(name, env, previous);
      } catch (error) {
        if (!(error instanceof ConfigError)) throw error;
        // A model that is built on a faulty one meets the same problem again.
        for (const problem of error.problems) problems.set(JSON.stringify(problem), problem);
      }
    }
    if (problems.size > 0) throw new ConfigError([...problems.values()]);
    this.models = new Map(names.map((name) => [name, this.#modelOf(name)]));
    this.files = filesRead();
  }

  /** The same models on another thread, over the main thread's backends and within its bounds. */
  static twin(
    settings: Settings,
    upstreams: ReadonlyMap<string, Upstream>,
    env: Environment,
    mainOf: (model: string) => MainThread,
  ): Deployment {
    return new Deployment(settings, '', upstreams, env, undefined, mainOf);
  }

  /** Opens everything, or nothing: it throws a ConfigError and leaves `previous` as it was. */
  static async open(given: Settings, env: Environment, previous?: Deployment): Promise<Deployment> {
    // Before any file is read, so that one that changes meanwhile is still news to the next reload.
    const fingerprint = fingerprintOf(given);
    const settings = await withLocalFolders(given, (message) => env.log.info(message));
    const problems: Problem[] = [];
    const upstreams = new Map<string, Upstream>();
    for (const [name, backend] of Object.entries(settings.backends)) {
      const kept = previous?.upstreams.get(name);
      try {
        const upstream =
          kept?.fingerprint === upstreamFingerprint(backend) && !kept.isStale()
            ? kept
            : await openUpstream(name, backend, env);
        upstream.users++;
        upstreams.set(name, upstream);
      } catch (error) {
        problems.push({ path: ['backends', name], atKey: true, message: messageOf(error) });
      }
    }
    try {
      if (problems.length > 0) throw new ConfigError(problems);
      return new Deployment(settings, fingerprint, upstreams, env, previous);
    } catch (error) {
      await release(upstreams);
      throw error;
    }
  }

  /** Whether it is what these settings would open now. */
  isCurrent(settings: Settings): boolean {
    return fingerprintOf(settings) === this.fingerprint && ![...this.upstreams.values()].some((each) => each.isStale());
  }

  enter(): void {
    this.#requests++;
  }

  leave(): void {
    if (--this.#requests === 0) this.#onIdle?.();
  }

  /** Flushes its batches, waits for its requests, then closes the backends that no later deployment uses. */
  async retire(next?: Deployment): Promise<void> {
    const leaving = [...this.models.values()].filter((model) => next?.models.get(model.name) !== model);
    for (const model of leaving) model.drain();
    if (this.#requests > 0) {
      await new Promise<void>((resolve) => {
        this.#onIdle = resolve;
      });
    }
    await Promise.all(leaving.map((model) => model.close()));
    this.ended.resolve();
    await release(this.upstreams);
  }

  /**
   * A model that is made from the same parts as before is kept, with its queue and its limits, its cache and what
   * its batcher has learned. The config has no cycles, so the recursion ends.
   */
  #build(name: string, env: Environment, previous: Deployment | undefined): Model {
    const built = this.#built.get(name);
    if (built) return built.model;
    const own = this.settings.models[name]!;
    const dependencies = dependenciesOf(own).map((other) => this.#build(other, env, previous));
    const upstream = own.backend === undefined ? undefined : this.upstreams.get(own.backend)!;
    const parts = [fingerprintOf({ models: { own } }), upstream, ...dependencies];

    const before = previous ? previous.#built.get(name) : undefined;
    const isSame = before?.parts.every((part, at) => part === parts[at]);
    const former = before?.model.settings;
    const runsAlike = former?.backend === own.backend && former?.upstreamModel === own.upstreamModel;
    const costs = runsAlike ? before?.model.policy?.model : undefined;
    const model = isSame
      ? before!.model
      : assembleModel(name, own, { env, upstream, modelOf: this.#modelOf, costs, main: this.mainOf?.(name) });
    this.#built.set(name, { model, parts });
    return model;
  }
}

async function release(upstreams: ReadonlyMap<string, Upstream>): Promise<void> {
  const unused = [...upstreams.values()].filter((upstream) => --upstream.users === 0);
  await Promise.all(unused.map(({ replica }) => replica.close()));
}
