import type { Ended } from './isolate.js';
import { ISOLATES } from './isolate.js';
import type { Command } from './messages.js';

// A model's own process. The model runs on a thread even here, so that this one notices when the gateway is gone.

const thread = ISOLATES.thread({
  onReply: (reply) => process.send?.(reply),
  onExit: (cause) => process.send?.({ kind: 'ended', cause } satisfies Ended, () => process.exit(0)),
  patienceMs: () => 0,
});

process.on('message', (command) => thread.post(command as Command));
process.on('disconnect', () => process.kill(process.pid, 'SIGKILL'));
// A terminal or a service manager signals the whole group, and the gateway still needs this process for its drain.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => undefined);
