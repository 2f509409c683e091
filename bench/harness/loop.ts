import type { Sample } from './rounds.js';
import { quantile } from './spread.js';

/** Looping clients in this process, for what wrk cannot send or check. `call` rejects on a wrong answer. */
export async function loop(clients: number, seconds: number, call: (turn: number) => Promise<void>): Promise<Sample> {
  const times: number[] = [];
  const start = performance.now();
  let turn = 0;
  const client = async (): Promise<void> => {
    while (performance.now() < start + seconds * 1000) {
      const sentAt = performance.now();
      await call(turn++);
      times.push(performance.now() - sentAt);
    }
  };
  await Promise.all(Array.from({ length: clients }, client));
  const perSecond = (times.length * 1000) / (performance.now() - start);
  return { requests: times.length, perSecond, p50Ms: quantile(times, 0.5), p99Ms: quantile(times, 0.99) };
}
