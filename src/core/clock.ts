/** Time in milliseconds, passed in so that tests and simulations can step it. */
export interface Clock {
  now(): number;
  /** Runs `task` after `ms`; with 0, once the I/O that is ready now has been read. Returns a way to call it off. */
  after(ms: number, task: () => void): () => void;
}

export const systemClock: Clock = {
  now: () => performance.now(),
  after(ms, task) {
    if (ms <= 0) {
      const immediate = setImmediate(task);
      return () => clearImmediate(immediate);
    }
    const timer = setTimeout(task, Math.ceil(ms));
    return () => clearTimeout(timer);
  },
};
