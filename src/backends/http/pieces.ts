import { Readable } from 'node:stream';
import type { Dispatcher } from 'undici';
import { GONE } from '../../core/cancellation.js';
import { GatewayError } from '../../core/errors.js';

/** A reply's pieces, each as the backend sent it. While they are not read, neither is the backend's socket. */
export class Pieces extends Readable {
  readonly #gap: NodeJS.Timeout;

  /** `gapMs` bounds the wait for the next piece, and equally the wait for a caller that has stopped reading. */
  constructor(
    private readonly source: Dispatcher.DispatchController,
    gapMs: number,
  ) {
    super({ objectMode: true, highWaterMark: 2 });
    const stalled = () => new GatewayError('deadline', `the stream stood still for ${gapMs} ms`);
    this.#gap = setTimeout(() => this.destroy(stalled()), gapMs);
    // It may fail before anybody reads it. Whoever needs the cause finds it in `errored`.
    this.on('error', () => undefined);
  }

  add(piece: Buffer): void {
    // undici hands over an empty piece each time that it resumes.
    if (this.destroyed || piece.length === 0) return;
    this.#gap.refresh();
    if (!this.push(piece)) this.source.pause();
  }

  override _read(): void {
    this.source.resume();
  }

  override _destroy(error: Error | null, done: (error: Error | null) => void): void {
    clearTimeout(this.#gap);
    if (!this.readableEnded) this.source.abort(error ?? GONE);
    done(error);
  }
}
