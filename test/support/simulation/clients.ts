import type { Random } from './random.js';
import type { Timeline } from './timeline.js';

/** Starts a load. `request` makes one call of one row, and reports back when it is answered or expires. */
export type Clients = (request: (ended?: () => void) => void, timeline: Timeline, random: Random) => void;

/** Each client calls again a short, random while after its answer. */
export function looping(count: number, soonestMs = 0.5, latestMs = 4): Clients {
  return (request, timeline, random) => {
    const again = (): void => timeline.after(random.uniform(soonestMs, latestMs), () => request(again));
    for (let i = 0; i < count; i++) again();
  };
}

export function poisson(perSecond: number): Clients {
  return (request, timeline, random) => {
    const next = (): void =>
      timeline.after(random.exponential(1000 / perSecond), () => {
        request();
        next();
      });
    next();
  };
}

/** Bursts of `size` calls, each spread over 5 ms, at uneven intervals. */
export function bursty(size: number, everyMs: number): Clients {
  return (request, timeline, random) => {
    const burst = (): void => {
      for (let i = 0; i < size; i++) timeline.after(random.uniform(0, 5), () => request());
      timeline.after(everyMs * random.uniform(0.5, 1.5), burst);
    };
    burst();
  };
}

/** One load until `atMs`, and from then on another as well. */
export function stepUp(before: Clients, atMs: number, added: Clients): Clients {
  return (request, timeline, random) => {
    before(request, timeline, random);
    timeline.after(atMs, () => added(request, timeline, random));
  };
}
