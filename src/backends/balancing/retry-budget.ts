/** Enough to resend everything that was under way at a replica that died. */
const RESERVE = 256;
const EARNED_PER_CALL = 0.2;

/** Retries spend what ordinary calls earn, so that they add at most a fifth to the load on a struggling backend. */
export class RetryBudget {
  #tokens = RESERVE;

  earn(): void {
    this.#tokens = Math.min(RESERVE, this.#tokens + EARNED_PER_CALL);
  }

  spend(): boolean {
    if (this.#tokens < 1) return false;
    this.#tokens--;
    return true;
  }
}
