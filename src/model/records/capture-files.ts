import { randomBytes } from 'node:crypto';
import { mkdir, readdir, rm, stat, truncate, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { isCaptureFile } from '../../codecs/capture.js';
import { discard } from '../../core/garbage.js';
import { totalLength } from '../../core/message.js';
import type { SinkObserver } from './observer.js';

const FILES = 16;
const WRITE_EVERY_MS = 200;
const REST_MS = 1_000;
/** What may wait for a slow disk. */
const MAX_WAITING_BYTES = 16 * 2 ** 20;

const BLOCK_BYTES = 2 ** 18;

/** Whole lines, which go to one file. Kept one by one, they would be much work for the garbage collector. */
interface Lines {
  readonly bytes: Buffer;
  size: number;
  count: number;
}

const linesIn = (blocks: readonly Lines[]): number => blocks.reduce((sum, { count }) => sum + count, 0);

/** A model's capture files. Each worker writes its own, and starting one removes the oldest of all that are too many. */
export class CaptureFiles {
  /** Its last two writes have failed, a moment ago. */
  isResting = false;
  readonly #prefix: string;
  /** In a row. */
  #failures = 0;
  #waiting: Lines[] = [];
  #waitingBytes = 0;
  #startedAt = 0;
  #timer: NodeJS.Timeout | undefined;
  #writing = Promise.resolve();
  #file: { readonly path: string; size: number } | undefined;

  constructor(
    private readonly folder: string,
    model: string,
    private readonly maxSize: number,
    private readonly observer: SinkObserver,
  ) {
    this.#prefix = `${encodeURIComponent(model)}-`;
  }

  add(line: Uint8Array): void {
    if (line.length > this.maxSize || this.#waitingBytes + line.length > MAX_WAITING_BYTES) {
      this.observer.drop(line.length > this.maxSize ? 'too_large' : 'backlog');
      return;
    }
    let lines = this.#waiting.at(-1);
    if (!lines || lines.size + line.length > lines.bytes.length) {
      const room = Math.max(line.length, Math.min(BLOCK_BYTES, Math.floor(this.maxSize / FILES)));
      lines = { bytes: Buffer.allocUnsafeSlow(room), size: 0, count: 0 };
      this.#waiting.push(lines);
    }
    lines.bytes.set(line, lines.size);
    lines.size += line.length;
    lines.count++;
    this.#waitingBytes += line.length;
    // After a rest, a few lines are enough to find out whether the disk works again.
    this.#timer ??= setTimeout(() => this.close(), this.#failures > 1 ? 0 : WRITE_EVERY_MS);
  }

  /** Writes what is waiting. */
  close(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const blocks = this.#waiting;
    this.#waiting = [];
    this.#writing = this.#writing.then(() => this.#write(blocks));
    return this.#writing;
  }

  async #write(blocks: readonly Lines[]): Promise<void> {
    const texts = blocks.map(({ bytes, size }) => bytes.subarray(0, size));
    const fileSize = this.maxSize / FILES;
    let start = 0;
    try {
      while (start < texts.length) {
        let size = texts[start]!.length;
        // Its owner may have moved the file away, or the whole folder.
        if (!this.#file || this.#file.size + size > fileSize || !(await stat(this.#file.path).catch(() => false)))
          this.#file = await this.#nextFile(Math.max(size, fileSize));
        let end = start + 1;
        while (end < texts.length && this.#file.size + size + texts[end]!.length <= fileSize)
          size += texts[end++]!.length;
        await writeFile(this.#file.path, texts.slice(start, end), { flag: 'a', mode: 0o600 });
        this.#file.size += size;
        this.observer.done(linesIn(blocks.slice(start, end)));
        this.#failures = 0;
        start = end;
      }
    } catch (error) {
      this.observer.drop('failed', linesIn(blocks.slice(start)), error);
      if (++this.#failures > 1) this.#rest();
      const file = this.#file;
      this.#file = undefined;
      // A full disk may have taken part of a line.
      if (file) await (file.size > 0 ? truncate(file.path, file.size) : rm(file.path)).catch(() => undefined);
    } finally {
      this.#waitingBytes -= totalLength(texts);
      // Having waited, they are old, and would be freed only by a full collection every few seconds.
      for (const { bytes } of blocks) discard(bytes.buffer as ArrayBuffer);
    }
  }

  #rest(): void {
    this.isResting = true;
    setTimeout(() => {
      this.isResting = false;
    }, REST_MS).unref();
  }

  async #nextFile(room: number): Promise<{ path: string; size: number }> {
    const { folder } = this;
    await mkdir(folder, { recursive: true });
    const own = (await readdir(folder)).filter((name) => isCaptureFile(name, this.#prefix));
    let used = room;
    for (const name of own.sort().reverse()) {
      used += await stat(join(folder, name)).then(
        ({ size }) => size,
        () => 0,
      );
      if (used > this.maxSize) await rm(join(folder, name), { force: true });
    }
    // Names sort by time, so no two of one worker's may have the same.
    this.#startedAt = Math.max(Date.now(), this.#startedAt + 1);
    const time = new Date(this.#startedAt).toISOString().replace(/[-:.]/g, '');
    return { path: join(folder, `${this.#prefix}${time}-${randomBytes(4).toString('hex')}.jsonl`), size: 0 };
  }
}
