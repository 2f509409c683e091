import { fingerprintOf } from '../config/files.js';
import { ConfigError, type Problem } from '../config/problems.js';
import type { Settings } from '../config/schema.js';
import { messageOf } from '../core/errors.js';
import { Access } from './access.js';
import { backendModel } from './backend-model.js';
import type { Environment } from './environment.js';
import { assembleModel, type Model, splitModel } from './model.js';
import { openUpstream, type Upstream, upstreamFingerprint } from './upstream.js';

/** One config, ready to serve. It never changes: a reload builds another, and requests finish on the one they began with. */
export class Deployment {
  readonly fingerprint: string;
  readonly access: Access;
  #requests = 0;
  #onIdle: (() => void) | undefined;

  private constructor(
    readonly settings: Settings,
    readonly upstreams: ReadonlyMap<string, Upstream>,
    readonly models: ReadonlyMap<string, Model>,
    env: Environment,
  ) {
    this.fingerprint = fingerprintOf(settings);
    this.access = new Access(settings.auth?.keys, env.clock);
  }

  /** Opens everything, or nothing: it throws a ConfigError and leaves `previous` as it was. */
  static async open(settings: Settings, env: Environment, previous?: Deployment): Promise<Deployment> {
    const problems: Problem[] = [];
    const upstreams = new Map<string, Upstream>();
    for (const [name, backend] of Object.entries(settings.backends)) {
      const kept = previous?.upstreams.get(name);
      try {
        const upstream =
          kept?.fingerprint === upstreamFingerprint(backend) ? kept : await openUpstream(name, backend, env);
        upstream.users++;
        upstreams.set(name, upstream);
      } catch (error) {
        problems.push({ path: ['backends', name], atKey: true, message: messageOf(error) });
      }
    }
    try {
      if (problems.length > 0) throw new ConfigError(problems);
      return new Deployment(settings, upstreams, buildModels(settings, upstreams, env), env);
    } catch (error) {
      await release(upstreams);
      throw error;
    }
  }

  enter(): void {
    this.#requests++;
  }

  leave(): void {
    if (--this.#requests === 0) this.#onIdle?.();
  }

  /** Flushes its batches, waits for its requests, then closes the backends that no later deployment uses. */
  async retire(): Promise<void> {
    for (const model of this.models.values()) model.drain();
    if (this.#requests > 0) {
      await new Promise<void>((resolve) => {
        this.#onIdle = resolve;
      });
    }
    await release(this.upstreams);
  }
}

async function release(upstreams: ReadonlyMap<string, Upstream>): Promise<void> {
  const unused = [...upstreams.values()].filter((upstream) => --upstream.users === 0);
  await Promise.all(unused.map(({ replica }) => replica.close()));
}

function buildModels(
  settings: Settings,
  upstreams: ReadonlyMap<string, Upstream>,
  env: Environment,
): Map<string, Model> {
  const built = new Map<string, Model>();
  // The config has no cycles, so this recursion ends.
  const modelOf = (name: string): Model => {
    let model = built.get(name);
    if (!model) {
      const own = settings.models[name]!;
      const core = own.split
        ? splitModel(own, modelOf, env)
        : backendModel(name, own, upstreams.get(own.backend!)!, env);
      model = assembleModel(name, own, core, modelOf, env);
      built.set(name, model);
    }
    return model;
  };
  return new Map(Object.keys(settings.models).map((name) => [name, modelOf(name)]));
}
