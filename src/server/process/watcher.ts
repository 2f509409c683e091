import { filesOf, stampOf } from '../../config/files.js';
import type { Clock } from '../../core/clock.js';
import { messageOf } from '../../core/errors.js';
import { readSource, type Source } from './source.js';

/** Also how long a change has to stand still, so that a file is not read while it is being written. */
const POLL_MS = 500;

/**
 * Notices when a config, or a file that it names, has changed. It polls, since file events miss a symlink swapped
 * further up the path, and everything on a network mount.
 */
export class Watcher {
  #read: { readonly stamp: string; readonly files: readonly string[] } | undefined;
  #handled: string;

  constructor(private readonly source: Source) {
    this.#handled = this.#look();
  }

  /** The files as they are now are about to be read, so they are no longer news. */
  acknowledge(): void {
    this.#handled = this.#look();
  }

  /** Returns a way to stop. */
  watch(clock: Clock, onSettled: () => void): () => void {
    let last = this.#handled;
    const poll = (): void => {
      stop = clock.after(POLL_MS, poll, { background: true });
      const state = this.#look();
      if (state === last && state !== this.#handled) onSettled();
      last = state;
    };
    let stop = clock.after(POLL_MS, poll, { background: true });
    return () => stop();
  }

  /** A config with problems is read again at every look, since the arrival of a file that it names may mend it. */
  #look(): string {
    let stamp = '';
    try {
      if ('file' in this.source) stamp = stampOf(this.source.file);
      if (this.#read?.stamp !== stamp) {
        this.#read = { stamp, files: filesOf(readSource(this.source).settings).map(({ file }) => file) };
      }
      return [stamp, ...this.#read.files.map((file) => stampOf(file))].join();
    } catch (error) {
      return `${stamp} ${messageOf(error)}`;
    }
  }
}
