import { printable } from '../printable.js';

const BAR_WIDTH = 24;

/** A bar on a terminal, and elsewhere a line now and then. */
export class Progress {
  readonly #startedAt = performance.now();
  #shownAt = this.#startedAt;
  #first: number | undefined;

  show(rows: number, done: number): void {
    const now = performance.now();
    this.#first ??= done;
    if (now - this.#shownAt < (process.stderr.isTTY ? 100 : 10_000)) return;
    this.#shownAt = now;
    const left = ((now - this.#startedAt) * (1 - done)) / (done - this.#first) / 1000;
    const bar = '#'.repeat(Math.round(BAR_WIDTH * done)).padEnd(BAR_WIDTH, '.');
    const text = `[${bar}] ${Math.floor(100 * done)}%, ${counted(rows, 'row')}${Number.isFinite(left) ? `, ${Math.ceil(left)} s left` : ''}`;
    process.stderr.write(process.stderr.isTTY ? `\r\x1b[K${text}` : `${text}\n`);
  }

  /** Writes a line in the bar's place. */
  readonly say = (text: string): void => {
    this.clear();
    console.error(printable(text));
  };

  clear(): void {
    if (process.stderr.isTTY) process.stderr.write('\r\x1b[K');
  }
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}
