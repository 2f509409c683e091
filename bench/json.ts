import assert from 'node:assert/strict';
import { setImmediate } from 'node:timers/promises';
import { nested } from '../src/codecs/json/from-tensor.js';
import { parseJson } from '../src/codecs/json/read.js';
import { readTensor } from '../src/codecs/json/to-tensor.js';
import { writeJson } from '../src/codecs/json/write.js';
import type { Tensor } from '../src/core/tensor.js';
import type { Comparison, Row } from './harness/comparison.js';
import { atLeast, figure, median, ratios, spread } from './harness/spread.js';

type Image = number[][][];

const SHAPE = [224, 224, 3] as const;
const WARM_UP_ROUNDS = 4;
const ROUNDS = 15;
const QUICK_ROUNDS = 3;
/** Enough calls in a row that each side pays for most of its own garbage. */
const IMAGE_CALLS = 4;
const SMALL_CALLS = 20_000;

/** Reads and writes FP32 tensors as nested JSON, in turns with JSON.parse and JSON.stringify. */
export const json: Comparison = async ({ quick }) => {
  const rounds = quick ? QUICK_ROUNDS : ROUNDS;
  const cases: [name: string, lists: Image, calls: number, target?: number][] = [
    ['224x224x3, float32 printed as doubles', image(Math.fround), IMAGE_CALLS, 3],
    ['224x224x3, four decimals', image((value) => Math.round(value * 1e4) / 1e4), IMAGE_CALLS],
    ['one row of four', [[[5.1, 3.5, 1.4, 0.2]]], SMALL_CALLS],
  ];
  const results: Row[] = [];
  for (const [name, lists, calls, target] of cases) {
    const body = Buffer.from(JSON.stringify(lists));
    const read = (): Tensor => readTensor('x', parseJson(body), 'FP32');
    const tensor = read();
    const write = (): Buffer => writeJson(nested(tensor));
    assert.deepEqual(tensor.data, parseAndFlatten(body));
    assert.deepEqual(tensor.data, parseAndFlatten(write()));
    const size = `${name} (${body.length.toLocaleString('en-US')} bytes)`;
    results.push(
      await compare(`Read ${size}`, target, rounds, calls, read, () => parseAndFlatten(body)),
      await compare(`Write ${size}`, target, rounds, calls, write, () => Buffer.from(JSON.stringify(lists))),
    );
  }
  return results;
};

/** Seeded values in the range of a normalised image. */
function image(round: (value: number) => number): Image {
  let state = 1;
  const next = (): number => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return round((state / 2 ** 32) * 4.7 - 2.1) || 0;
  };
  const [height, width, channels] = SHAPE;
  return Array.from({ length: height }, () =>
    Array.from({ length: width }, () => Array.from({ length: channels }, next)),
  );
}

/** Plain loops, since `flat` would make the baseline several times slower than it need be. */
function parseAndFlatten(body: Buffer): Float32Array {
  const lists = JSON.parse(body.toString()) as Image;
  const data = new Float32Array(lists.length * lists[0]!.length * lists[0]![0]!.length);
  let at = 0;
  for (const line of lists) for (const pixel of line) for (const value of pixel) data[at++] = value;
  return data;
}

async function compare(
  name: string,
  target: number | undefined,
  rounds: number,
  calls: number,
  ours: () => unknown,
  theirs: () => unknown,
): Promise<Row> {
  const ourTimes: number[] = [];
  const theirTimes: number[] = [];
  for (let round = 0; round < WARM_UP_ROUNDS + rounds; round++) {
    ourTimes.push(cpuMs(ours, calls));
    theirTimes.push(cpuMs(theirs, calls));
    await setImmediate();
  }
  const [tensorgate, builtIn] = [ourTimes.slice(WARM_UP_ROUNDS), theirTimes.slice(WARM_UP_ROUNDS)];
  const gain = ratios(builtIn, tensorgate);
  const measured = `${spread(gain, 'x')}: ${figure(median(tensorgate))} ms against ${figure(median(builtIn))} ms`;
  return { ...(target && atLeast(name, gain, target, 'x')), what: name, measured };
}

function cpuMs(task: () => unknown, calls: number): number {
  const before = process.cpuUsage();
  for (let call = 0; call < calls; call++) task();
  const { user, system } = process.cpuUsage(before);
  return (user + system) / 1000 / calls;
}
