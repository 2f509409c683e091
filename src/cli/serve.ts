import { withLocalFolders } from '../backends/hub/locate.js';
import type { Settings } from '../config/schema.js';
import type { Host } from '../server/process/host.js';
import { Reloader } from '../server/process/reloader.js';
import { onStopSignal } from '../server/process/signals.js';
import { type Overrides, readSource, type Source } from '../server/process/source.js';
import { Watcher } from '../server/process/watcher.js';

/** Runs the gateway as this process's one job. It resolves once the ports are open, and a signal ends the process. */
export async function serve(source: Source, overrides: Overrides = {}): Promise<void> {
  const read = () => readSource(source, overrides);
  // Before the first read, so that a change made during start-up is seen.
  const watcher = new Watcher(source);
  const { settings, locate } = read();
  const starting = start(settings).then((host) => ({ host, reloader: new Reloader(host, read, watcher) }));

  // A signal that comes during start-up waits for its end. A start-up that fails is reported below.
  const onceStarted = (act: (started: Awaited<typeof starting>) => Promise<void>) => starting.then(act, () => {});
  process.on('SIGHUP', () => onceStarted(({ reloader }) => reloader.reload()));
  onStopSignal((signal) =>
    onceStarted(async ({ host, reloader }) => {
      reloader.stop();
      const drained = host.drain();
      host.log.info({ signal }, 'draining');
      await drained;
      host.log.info('stopped');
      process.exit(0);
    }),
  );

  const { host, reloader } = await starting.catch((error: unknown) => {
    throw locate(error);
  });
  reloader.watch(settings.server.watch);
  host.log.info(host.addresses, 'listening');
  await host.announce();
}

/** A primary serves nothing itself, so it is spared loading the listeners and the backends' clients. */
async function start(settings: Settings): Promise<Host> {
  // Here, so that workers do not each fetch the same files.
  await withLocalFolders(settings, (message) => console.error(message));
  if (settings.server.workers > 1) return (await import('../server/process/cluster.js')).Cluster.start(settings);
  return (await import('../server/process/host.js')).startHost(settings);
}
