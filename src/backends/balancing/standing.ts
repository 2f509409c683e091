/** What is known of a replica fades over about this long, so one that was slow or failing is tried again. */
const FADE_MS = 5_000;
/** A refusal is quick. It is counted as at least this slow, or the replica that fails fastest would win all calls. */
const REFUSAL_MS = 1_000;
const SLOWEST_MS = 600_000;
/** Differences below this are noise, and the load decides. */
const NOISE_MS = 1;
const LONGEST_STREAK = 20;

/** How one replica does with one model. */
export class Standing {
  /** The replica has said that it cannot serve the model. */
  isUnready = false;
  /** The latest such question, which failures in quick succession share. */
  asked: { readonly at: number; readonly isReady: Promise<boolean> } | undefined;
  /** Calls that went elsewhere since its last one. */
  passedOver = 0;
  #inFlight = 0;
  /** Since when it has had calls and answered none. */
  #silentSince = 0;
  #latencyMs = 0;
  #measuredAt = 0;
  /** The first call pays for connecting and loading, so it is not measured. */
  #isWarm = false;
  /** Failures since its last answer. */
  #streak = 0;
  #failedAt = 0;

  /**
   * The expected wait for one more call. Silence counts as latency, or a replica that hangs would keep its good name.
   * One failure may be the caller's doing, and each further one in a row doubles the cost.
   */
  cost(now: number, unmeasuredMs: number): number {
    const silentMs = this.#inFlight > 0 ? now - this.#silentSince : 0;
    const latencyMs = this.#streak > 0 ? Math.max(this.latencyMs(now), unmeasuredMs) : this.latencyMs(now);
    const doubt = this.#streak > 1 ? 1 + 2 ** (this.#streak - 1) * Math.exp((this.#failedAt - now) / FADE_MS) : 1;
    return (Math.max(latencyMs, silentMs) + NOISE_MS) * (this.#inFlight + 1) * doubt;
  }

  latencyMs(now: number): number {
    return this.#latencyMs * Math.exp((this.#measuredAt - now) / FADE_MS);
  }

  began(now: number): void {
    this.passedOver = 0;
    if (this.#inFlight++ === 0) this.#silentSince = now;
  }

  ended(): void {
    this.#inFlight--;
  }

  succeeded(latencyMs: number, now: number): void {
    this.#silentSince = now;
    this.#streak = 0;
    if (this.#isWarm) this.#measured(latencyMs, now);
    this.#isWarm = true;
  }

  /** It answered with an error, whose speed says nothing. */
  failed(now: number): void {
    this.#silentSince = now;
    this.#failedAt = now;
    this.#streak = Math.min(this.#streak + 1, LONGEST_STREAK);
  }

  /** A call was given up. Its answer would have taken longer, so a short wait proves nothing. */
  outlasted(waitedMs: number, now: number): void {
    if (waitedMs > this.latencyMs(now)) this.#measured(waitedMs, now);
  }

  refused(now: number): void {
    this.#measured(Math.min(Math.max(REFUSAL_MS, 2 * this.latencyMs(now)), SLOWEST_MS), now);
  }

  /** It is back, with a clean slate. */
  renew(): void {
    this.#latencyMs = 0;
    this.#isWarm = false;
    this.#streak = 0;
  }

  #measured(latencyMs: number, now: number): void {
    const before = this.latencyMs(now);
    this.#latencyMs = before === 0 ? latencyMs : before + 0.2 * (latencyMs - before);
    this.#measuredAt = now;
  }
}
