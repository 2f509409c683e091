/** Callers are expected back for at least this long after their answer. */
const MIN_HORIZON_MS = 20;
const MAX_REPLIES = 256;
/** A reply's lag is judged by this part of its callers, since a few may never come back. */
const MOST = 0.8;
const LAG_MEMORY = 6;

interface Reply {
  readonly at: number;
  readonly callers: number;
  back: number;
}

/**
 * Learns how soon answered callers call again. Callers are anonymous, so an arrival is set against the newest reply,
 * which leaves those who have gone for good to expire. Unrelated arrivals take a whole call's time to make up a
 * reply's number, and so do not pass for a loop.
 */
export class Returns {
  /** Callers answered lately and not yet back. */
  expected = 0;
  /** How long the callers of one reply take to come back. */
  lagMs = Infinity;

  private horizonMs = MIN_HORIZON_MS;
  private readonly replies: Reply[] = [];

  answered(now: number, callers: number, fixedMs: number): void {
    if (callers < 1) return;
    this.horizonMs = Math.max(MIN_HORIZON_MS, 1.5 * fixedMs);
    this.replies.push({ at: now, callers, back: 0 });
    this.expected += callers;
    this.expire(now);
  }

  arrived(now: number): void {
    this.expire(now);
    const reply = this.replies.at(-1);
    if (!reply) return;
    this.expected--;
    if (++reply.back === Math.ceil(MOST * reply.callers)) this.learn(((now - reply.at) * reply.callers) / reply.back);
    if (reply.back === reply.callers) this.replies.pop();
  }

  expire(now: number): void {
    const { replies } = this;
    while (replies.length > MAX_REPLIES || (replies.length > 0 && now - replies[0]!.at > this.horizonMs)) {
      const { callers, back } = replies.shift()!;
      this.expected -= callers - back;
      if (back < MOST * callers) this.learn(this.horizonMs);
    }
  }

  private learn(lagMs: number): void {
    this.lagMs = this.lagMs > this.horizonMs ? lagMs : this.lagMs + (lagMs - this.lagMs) / LAG_MEMORY;
  }
}
