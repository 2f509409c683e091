/** A clock that moves only when it is told to. */
export class FakeClock {
  #now = 1;
  #timers = [];

  now() {
    return this.#now;
  }

  after(ms, task) {
    const timer = { at: this.#now + Math.max(0, ms), task };
    this.#timers.push(timer);
    return () => {
      this.#timers = this.#timers.filter((other) => other !== timer);
    };
  }

  /** Runs the timers that fall due, in order, and lets promises settle before and after each. */
  async advance(ms) {
    const end = this.#now + ms;
    for (;;) {
      await new Promise((resolve) => setImmediate(resolve));
      const [due] = this.#timers.filter(({ at }) => at <= end).sort((a, b) => a.at - b.at);
      if (!due) break;
      this.#timers = this.#timers.filter((other) => other !== due);
      this.#now = due.at;
      due.task();
    }
    this.#now = end;
  }

  sleep(ms) {
    return new Promise((resolve) => this.after(ms, resolve));
  }
}
