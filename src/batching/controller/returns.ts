/** Callers are expected back for at least this long after their answer. */
const MIN_HORIZON_MS = 20;
const MAX_GAP_MS = 200;
const MAX_REPLIES = 256;

/**
 * Learns how soon answered callers call again. Callers are anonymous, so each arrival is set against the oldest
 * answer. Unrelated arrivals take a whole call's time to make up a reply's number, and so do not pass for a loop.
 */
export class Returns {
  /** Callers answered lately and not yet back. */
  expected = 0;
  /** How long it takes until all the callers of one reply are back. */
  lagMs = Infinity;
  /** The mean time between arrivals. */
  gapMs = 1;
  private arrivedAt = -Infinity;
  private horizonMs = MIN_HORIZON_MS;
  private readonly replies: { readonly at: number; callers: number }[] = [];

  answered(now: number, callers: number, callMs: number): void {
    if (callers < 1) return;
    this.horizonMs = Math.max(MIN_HORIZON_MS, 1.5 * callMs);
    this.expire(now);
    if (this.replies.length === MAX_REPLIES) this.close(now);
    this.replies.push({ at: now, callers });
    this.expected += callers;
  }

  arrived(now: number): void {
    this.gapMs += (Math.min(now - this.arrivedAt, MAX_GAP_MS) - this.gapMs) / 512;
    this.arrivedAt = now;
    this.expire(now);
    const oldest = this.replies[0];
    if (!oldest) return;
    this.expected--;
    if (--oldest.callers === 0) this.close(now);
  }

  expire(now: number): void {
    while (this.replies.length > 0 && now - this.replies[0]!.at > this.horizonMs) this.close(now);
  }

  private close(now: number): void {
    const { at, callers } = this.replies.shift()!;
    const lagMs = Math.min(now - at, this.horizonMs);
    this.expected -= callers;
    this.lagMs = this.lagMs > this.horizonMs ? lagMs : this.lagMs + (lagMs - this.lagMs) / 6;
  }
}
