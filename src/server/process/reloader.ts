import type { LoadedConfig } from '../../config/load.js';
import { systemClock } from '../../core/clock.js';
import { messageOf } from '../../core/errors.js';
import type { Host } from './host.js';
import type { Watcher } from './watcher.js';

/** Reads the config again when asked or when it changes, one reload at a time, and reports what came of it. */
export class Reloader {
  #running = false;
  #again = false;
  #stopped = false;
  #stopWatching: (() => void) | undefined;

  constructor(
    private readonly host: Host,
    private readonly read: () => LoadedConfig,
    private readonly watcher: Watcher,
  ) {}

  watch(on: boolean): void {
    this.#stopWatching?.();
    this.#stopWatching = on && !this.#stopped ? this.watcher.watch(systemClock, () => void this.reload()) : undefined;
  }

  /** However many requests come during a reload, one more follows it. */
  async reload(): Promise<void> {
    this.#again = true;
    if (this.#running) return;
    this.#running = true;
    while (this.#again && !this.#stopped) {
      this.#again = false;
      await this.#attempt();
    }
    this.#running = false;
  }

  stop(): void {
    this.#stopped = true;
    this.watch(false);
  }

  async #attempt(): Promise<void> {
    const { log, metrics } = this.host;
    let loaded: LoadedConfig | undefined;
    try {
      this.watcher.acknowledge();
      loaded = this.read();
      const changed = await this.host.reload(loaded.settings);
      this.watch(loaded.settings.server.watch);
      metrics.reloads.inc({ result: 'ok' });
      metrics.isConfigRejected = false;
      log.info(changed ? 'reloaded' : 'nothing to reload');
    } catch (error) {
      metrics.reloads.inc({ result: 'failed' });
      metrics.isConfigRejected = true;
      const problems = messageOf(loaded?.locate(error) ?? error).split('\n');
      log.error({ problems }, 'reload failed; the previous config still serves');
    }
  }
}
