import assert from 'node:assert/strict';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { cached } from '../test/interop/peers/environment.js';
import type { Comparison } from './harness/comparison.js';
import { loop } from './harness/loop.js';
import { type Contender, interleave, throughputRow } from './harness/rounds.js';
import { startGateway } from './harness/servers.js';
import { figure, ratios, spread } from './harness/spread.js';
import { floatsOf, JSON_HEADERS, post, v2Path } from './harness/traffic.js';

const MODEL_URL = 'https://huggingface.co/Xenova/all-MiniLM-L6-v2/resolve/main/onnx/model.onnx';
const PAD = { input_ids: 0, attention_mask: 0, token_type_ids: 0 };
const CLIENTS = 32;
const TOLERANCE = 1e-5;
const [SHORTEST, LENGTHS] = [6, 43];
const [CLS, SEP] = [101, 102];

async function download(): Promise<string> {
  const dir = await cached('models/minilm', [MODEL_URL], async (dir) => {
    const response = await fetch(MODEL_URL);
    if (!response.ok) throw new Error(`${MODEL_URL} answered ${response.status}`);
    await writeFile(join(dir, 'model.onnx'), response.body!);
  });
  return join(dir, 'model.onnx');
}

/** Seeded words of the vocabulary. The model's cost depends only on how many there are. */
function sentences(count: number): Buffer[] {
  let state = 1;
  const below = (limit: number): number => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return Math.floor((state / 2 ** 32) * limit);
  };
  return Array.from({ length: count }, () => {
    const ids = [CLS, ...Array.from({ length: SHORTEST - 2 + below(LENGTHS) }, () => 2000 + below(20_000)), SEP];
    const columns = { input_ids: ids, attention_mask: ids.map(() => 1), token_type_ids: ids.map(() => 0) };
    const inputs = Object.entries(columns).map(([name, data]) => ({
      name,
      datatype: 'INT64',
      shape: [1, ids.length],
      data,
    }));
    return Buffer.from(JSON.stringify({ inputs, parameters: { binary_data_output: true } }));
  });
}

function largestDifference(answer: Float32Array, expected: Float32Array): number {
  assert.equal(answer.length, expected.length);
  let largest = 0;
  for (let at = 0; at < answer.length; at++) largest = Math.max(largest, Math.abs(answer[at]! - expected[at]!));
  return largest;
}

function rowsPerCall(metrics: string, model: string): string {
  const total = (part: string): number =>
    Number(metrics.match(new RegExp(`^tensorgate_batch_rows_${part}\\{model="${model}"\\} (.+)$`, 'm'))![1]);
  return figure(total('sum') / total('count'));
}

export const padding: Comparison = async (run) => {
  const models = { alone: {}, off: { batching: true }, on: { batching: { padding: { values: PAD } } } };
  const gateway = await run.own(startGateway({ type: 'onnx', path: await download() }, models));
  const embed = async (model: string, body: Buffer) =>
    floatsOf(await post(gateway.url + v2Path(model), body, JSON_HEADERS));
  const bodies = sentences(128);
  const expected: Float32Array[] = [];
  for (const body of bodies) expected.push(await embed('alone', body));

  let largest = 0;
  const side = (model: string): Contender => ({
    name: `Batching, padding ${model}`,
    servers: [gateway],
    load: (seconds) =>
      loop(CLIENTS, seconds, async (turn) => {
        const answer = await embed(model, bodies[turn % bodies.length]!);
        largest = Math.max(largest, largestDifference(answer, expected[turn % bodies.length]!));
      }),
  });
  const all = await interleave(run, [side('off'), side('on')], { seconds: 4 });
  const metrics = await (await fetch(`${gateway.url}/metrics`)).text();
  return [
    ...all.map(throughputRow),
    { what: 'Mean rows per call', measured: `${rowsPerCall(metrics, 'off')} off, ${rowsPerCall(metrics, 'on')} on` },
    { what: 'Throughput, on over off', measured: spread(ratios(all[1]!.perSecond, all[0]!.perSecond), 'x') },
    {
      what: 'Largest difference from the answer alone',
      measured: largest === 0 ? '0' : largest.toExponential(1),
      target: `at most ${TOLERANCE.toExponential()}`,
      met: largest <= TOLERANCE,
    },
  ];
};
