import type { Peer } from '../../test/interop/peers/index.js';
import type { Row, Run } from './comparison.js';
import { cpuMs, drained } from './proc.js';
import { figure, median, spread } from './spread.js';

export interface Sample {
  readonly requests: number;
  readonly perSecond: number;
  readonly p50Ms: number;
  readonly p99Ms: number;
}

export interface Contender {
  readonly name: string;
  /** The first is the one whose CPU time is counted. All must drain after a round. */
  readonly servers: readonly Peer[];
  readonly load: (seconds: number) => Promise<Sample>;
  /** For one that needs longer rounds than the others. */
  readonly seconds?: number;
}

/** One value per round. */
export type Series = { readonly name: string } & Record<'perSecond' | 'p50Ms' | 'p99Ms' | 'cpuUs', number[]>;

export async function round({ name, servers, load }: Contender, seconds: number): Promise<Sample & { cpuUs: number }> {
  const before = cpuMs(servers[0]!.pid);
  const sample = await load(seconds);
  const cpuUs = ((cpuMs(servers[0]!.pid) - before) * 1000) / sample.requests;
  await drained(servers.map(({ pid }) => pid));
  console.error(`  ${name}, ${seconds} s: ${figure(sample.perSecond)} req/s, ${figure(cpuUs)} µs of CPU each`);
  return { ...sample, cpuUs };
}

/** The gateway is slow until V8 has optimised its request path, which takes tens of thousands of requests. */
const warmUpSeconds = ({ servers }: Contender): number => ('isGateway' in servers[0]! ? 18 : 2);

/** Warms each contender up, then gives them rounds in turn. Every round starts with another one.
 * `turns` multiplies the rounds, for a difference that is small beside the noise. */
export async function interleave(
  run: Run,
  contenders: readonly Contender[],
  { seconds, warmUp = true, turns = 1 }: { seconds: number; warmUp?: boolean; turns?: number },
): Promise<Series[]> {
  for (const contender of warmUp ? contenders : []) {
    await round(contender, run.seconds(contender.seconds ?? warmUpSeconds(contender)));
  }
  const all = contenders.map(({ name }): Series => ({ name, perSecond: [], p50Ms: [], p99Ms: [], cpuUs: [] }));
  for (let first = 0; first < turns * run.rounds; first++) {
    for (let turn = 0; turn < contenders.length; turn++) {
      const at = (first + turn) % contenders.length;
      const sample = await round(contenders[at]!, run.seconds(contenders[at]!.seconds ?? seconds));
      for (const key of ['perSecond', 'p50Ms', 'p99Ms', 'cpuUs'] as const) all[at]![key].push(sample[key]);
    }
  }
  return all;
}

/** Starts a peer with each setting in turn and keeps the fastest running. A quick run tries only the first. */
export async function bestOf<Setting>(
  run: Run,
  settings: readonly Setting[],
  start: (setting: Setting) => Promise<Contender>,
): Promise<Contender> {
  let best: { contender: Contender; perSecond: number } | undefined;
  for (const setting of run.quick ? settings.slice(0, 1) : settings) {
    const contender = await start(setting);
    await round(contender, 1);
    const { perSecond } = await round(contender, run.seconds(2));
    const wins = !best || perSecond > best.perSecond;
    const loser = wins ? best?.contender : contender;
    if (wins) best = { contender, perSecond };
    if (loser) await loser.servers[0]!.stop();
  }
  return best!.contender;
}

export const fastest = (all: readonly Series[]): Series =>
  all.reduce((best, series) => (median(series.perSecond) > median(best.perSecond) ? series : best));

export function throughputRow({ name, perSecond, p99Ms }: Series): Row {
  return { what: name, measured: `${spread(perSecond, 'req/s')}; p99 ${spread(p99Ms, 'ms')}` };
}
