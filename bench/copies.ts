import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Peer } from '../test/interop/peers/index.js';
import type { Comparison, Row } from './harness/comparison.js';
import { loop } from './harness/loop.js';
import { startFake, startGateway } from './harness/servers.js';
import { atMost } from './harness/spread.js';
import { bytesOf, JSON_LENGTH, post, v2Path } from './harness/traffic.js';

const ELEMENTS = 2 ** 19;
const TENSOR = bytesOf(new Float32Array(ELEMENTS).fill(0.5));
const ANSWERS = { sum: bytesOf(Float32Array.of(ELEMENTS / 2)), echo: TENSOR };
const COUNTER = new URL('harness/count-copies.mjs', import.meta.url).href;

const HEAD = JSON.stringify({
  inputs: [{ name: 'x', datatype: 'FP32', shape: [1, ELEMENTS], parameters: { binary_data_size: TENSOR.length } }],
  parameters: { binary_data_output: true },
});
/** Of an odd length, so that the floats are out of alignment, as they are for most clients. */
const ODD_HEAD = Buffer.from(HEAD.padEnd(HEAD.length | 1));
const BODY = Buffer.concat([ODD_HEAD, TENSOR]);
const HEADERS = { 'content-type': 'application/octet-stream', [JSON_LENGTH]: `${ODD_HEAD.length}` };

const PATHS = [
  { what: 'Relayed unparsed', batching: false, clients: 1 },
  { what: 'Parsed, alone', batching: true, clients: 1 },
  { what: 'Parsed, 8 clients with batching', batching: true, clients: 8 },
];

async function copiedSoFar(gateway: Peer): Promise<number> {
  const reports = async () => [...(await gateway.log()).matchAll(/^copied (\d+) bytes$/gm)];
  const known = (await reports()).length;
  process.kill(gateway.pid, 'SIGUSR2');
  for (let tries = 0; tries < 500; tries++) {
    const report = (await reports())[known];
    if (report) return Number(report[1]);
    await sleep(10);
  }
  throw new Error('the gateway did not report its copies');
}

async function copiesPerCall(gateway: Peer, model: keyof typeof ANSWERS, clients: number): Promise<number> {
  const before = await copiedSoFar(gateway);
  const { requests } = await loop(clients, 0.3, async () => {
    const answer = await post(gateway.url + v2Path(model), BODY, HEADERS);
    assert(answer.equals(ANSWERS[model]), `${model} gave a wrong answer`);
  });
  return ((await copiedSoFar(gateway)) - before) / requests / TENSOR.length;
}

/** Headers and metadata add a few hundred bytes, which are no copy of the tensor. */
const hundredths = (value: number): number => Math.round(value * 100) / 100;

export const copies: Comparison = async (run) => {
  const fake = await run.own(startFake('binary'));
  const rows: Row[] = [];
  for (const { what, batching, clients } of PATHS) {
    const models = { sum: { batching }, echo: { batching } };
    const gateway = await run.own(
      startGateway({ type: 'v2', url: fake.url }, models, { nodeFlags: ['--import', COUNTER] }),
    );
    const [requests, replies]: [number[], number[]] = [[], []];
    for (let round = 0; round < run.rounds; round++) {
      const oneWay = await copiesPerCall(gateway, 'sum', clients);
      requests.push(hundredths(oneWay));
      replies.push(hundredths((await copiesPerCall(gateway, 'echo', clients)) - oneWay));
    }
    rows.push(atMost(`${what}: request`, requests, 2, 'copies'), atMost(`${what}: reply`, replies, 2, 'copies'));
  }
  return rows;
};
