interface Flight {
  readonly startedAt: number;
  readonly rows: number;
  readonly callMsAtStart: number;
  readonly overdueAt: number;
}

/** The calls in flight: how much company each has had, and which have taken so long that they may never end. */
export class Flights {
  private readonly flights: Flight[] = [];
  /** The integral of calls in flight over time. */
  private callMs = 0;
  private updatedAt = 0;

  get count(): number {
    return this.flights.length;
  }

  /** Patience doubles with each overdue call, so that a backend that has merely slowed down is not flooded. */
  start(now: number, rows: number, patienceMs: number): void {
    this.advance(now);
    const overdueAt = now + patienceMs * 2 ** this.overdue(now);
    this.flights.push({ startedAt: now, rows, callMsAtStart: this.callMs, overdueAt });
  }

  /** Returns the mean number of calls in flight during this one, itself included. */
  finish(startedAt: number, rows: number, now: number): number {
    this.advance(now);
    const index = this.flights.findIndex((flight) => flight.startedAt === startedAt && flight.rows === rows);
    const [flight] = this.flights.splice(Math.max(0, index), 1);
    return flight && now > startedAt ? Math.max(1, (this.callMs - flight.callMsAtStart) / (now - startedAt)) : 1;
  }

  overdue(now: number): number {
    let count = 0;
    for (const flight of this.flights) if (flight.overdueAt <= now) count++;
    return count;
  }

  nextOverdueAt(now: number): number {
    let next = Infinity;
    for (const { overdueAt } of this.flights) if (overdueAt > now && overdueAt < next) next = overdueAt;
    return next;
  }

  private advance(now: number): void {
    this.callMs += this.flights.length * (now - this.updatedAt);
    this.updatedAt = now;
  }
}
