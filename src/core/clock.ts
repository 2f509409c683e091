/** Time in milliseconds, passed in so that tests and simulations can step it. */
export interface Clock {
  now(): number;
  /**
   * Runs `task` after `ms`; with 0, once the I/O that is ready now has been read. Returns a way to call it off.
   * A `background` task does not keep the process alive.
   */
  after(ms: number, task: () => void, options?: { background?: boolean }): () => void;
}

export const systemClock: Clock = {
  now: () => performance.now(),
  after(ms, task, options) {
    if (ms <= 0) {
      const immediate = setImmediate(task);
      return () => clearImmediate(immediate);
    }
    const timer = setTimeout(task, Math.ceil(ms));
    if (options?.background) timer.unref();
    return () => clearTimeout(timer);
  },
};
