import type { Clock } from '../../core/clock.js';

/** How long a connection may be silent after a call, before it is pinged and before it is given up. */
const PING_AFTER_MS = 5_000;
const DEAD_AFTER_MS = 15_000;
/** By default, servers hang up on a client that pings more often than this without their having replied to a call. */
const PING_SPACING_MS = 300_000;
const TICK_MS = 1_000;

export interface Line {
  /** Any byte is a sign of life, a window update during a long upload included. */
  bytesRead(): number;
  ping(): void;
  cut(): void;
}

/** Finds out that a connection has gone silent, as behind a firewall that has forgotten it. */
export class Keepalive {
  /** Since when an answer has been due with nothing heard. */
  #silentSince: number | undefined;
  #bytesRead = 0;
  #pingedAt = -Infinity;
  #awaitsPong = false;
  #calls = 0;
  #stop: (() => void) | undefined;

  constructor(
    private readonly line: Line,
    private readonly clock: Clock,
  ) {}

  asked(): void {
    this.#calls++;
    if (this.#silentSince === undefined) this.#listenFrom(this.clock.now());
    this.#stop ??= this.#schedule();
  }

  /** A call is over. One that was given up still counts as unanswered. */
  ended(wasAnswered: boolean): void {
    this.#calls--;
    // A server that replies forgives all pings so far.
    if (wasAnswered) this.#pingedAt = -Infinity;
  }

  close(): void {
    this.#stop?.();
    this.#stop = () => undefined;
  }

  #listenFrom(now: number | undefined): void {
    this.#silentSince = now;
    this.#bytesRead = this.line.bytesRead();
    this.#awaitsPong = false;
  }

  #schedule(): () => void {
    return this.clock.after(TICK_MS, () => this.#tick(), { background: true });
  }

  #tick(): void {
    const now = this.clock.now();
    if (this.line.bytesRead() !== this.#bytesRead) this.#listenFrom(this.#calls > 0 ? now : undefined);
    this.#stop = this.#silentSince === undefined ? undefined : this.#schedule();
    if (this.#awaitsPong) {
      if (now - this.#pingedAt >= DEAD_AFTER_MS - PING_AFTER_MS && now - this.#silentSince! >= DEAD_AFTER_MS)
        this.line.cut();
    } else if (now - (this.#silentSince ?? now) >= PING_AFTER_MS && now - this.#pingedAt >= PING_SPACING_MS) {
      this.#pingedAt = now;
      this.#awaitsPong = true;
      this.line.ping();
    }
  }
}
