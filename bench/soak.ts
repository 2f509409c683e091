import { setTimeout as sleep } from 'node:timers/promises';
import { Pool } from 'undici';
import { freePorts } from '../test/interop/peers/process.js';
import { grpcClient, inferRequest, inferTensors, predictRequest, predictTensors } from '../test/support/grpc.js';
import type { Comparison } from './harness/comparison.js';
import { residentMb } from './harness/proc.js';
import { startFake, startGateway } from './harness/servers.js';
import { atMost, figure, median, spread } from './harness/spread.js';
import { JSON_HEADERS } from './harness/traffic.js';

const CLIENTS_PER_PROTOCOL = 5;
const POISON_EVERY = 499;
/** What the backend does about a poisoned row: a status, or for 1 a dropped connection. */
const POISONS = [400, 404, 429, 500, 503, 1];

type Row = [number, number];
const x = (row: Row) => ({ name: 'x', datatype: 'FP32', shape: [1, 2], data: row });

const HTTP: Record<string, (row: Row) => unknown> = {
  '/v2/models/twice/infer': (row) => ({ inputs: [x(row)] }),
  '/tfserving/twice/v1/models/twice:predict': (row) => ({ instances: [row] }),
  '/kserve-v1/twice/v1/models/twice:predict': (row) => ({ instances: [row] }),
  '/seldon/twice/predict': (row) => ({ data: { ndarray: [row] } }),
  '/mlflow/twice/invocations': (row) => ({ inputs: [row] }),
  '/mlflow1/twice/invocations': (row) => ({ instances: [row] }),
  '/torchserve/twice/predictions/twice': (row) => row,
  '/djl/twice/predictions/twice': (row) => ({ inputs: [row] }),
  '/sagemaker/twice/invocations': (row) => [row],
  '/alibi-detect/twice/': (row) => ({ instances: [row] }),
  '/json/twice': (row) => ({ x: row }),
};

/** Gives the text of an answer, without its ids; undefined for a failure. */
type Ask = (row: Row) => Promise<string | undefined>;

function askers(pool: Pool, grpc: ReturnType<typeof grpcClient>): Ask[] {
  const overHttp = Object.entries(HTTP).map(
    ([path, bodyOf]): Ask =>
      async (row) => {
        const { statusCode, body } = await pool.request({
          method: 'POST',
          path,
          headers: JSON_HEADERS,
          body: JSON.stringify(bodyOf(row)),
        });
        const text = await body.text();
        if (statusCode !== 200 && row[0] > 0) console.error(`  ${path}: ${statusCode} ${text}`);
        return statusCode === 200 ? text.replace(/"(id|puid)":"[^"]*"/, '') : undefined;
      },
  );
  const overGrpc =
    (method: string, write: (row: Row) => unknown, read: (reply: unknown) => unknown): Ask =>
    async (row) => {
      const { code, reply } = await grpc.call(method, write(row));
      return code === 0 ? JSON.stringify(read(reply)) : undefined;
    };
  return [
    ...overHttp,
    overGrpc('ModelInfer', (row) => inferRequest([x(row)], { model_name: 'twice' }), inferTensors),
    overGrpc('Predict', (row) => predictRequest([x(row)], { model_spec: { name: 'twice' } }), predictTensors),
  ];
}

export const soak: Comparison = async (run) => {
  const goal = run.quick ? 50_000 : 1_000_000;
  const replicas = [await run.own(startFake()), await run.own(startFake()), await run.own(startFake())];
  const { grpcPort } = await freePorts('grpcPort');
  const backend = { type: 'v2' as const, url: replicas.map(({ url }) => url) };
  const gateway = await run.own(startGateway(backend, { twice: { batching: true } }, { grpcPort }));
  const [pool, grpc] = [new Pool(gateway.url), grpcClient(grpcPort)];
  const count = { sent: 0, right: 0, wrong: 0, lost: 0, poisoned: 0, left: 0, deaths: 0, reloads: 0 };
  const resident: number[] = [];
  const goesOn = () => count.right < goal && count.wrong + count.lost < 1000;

  /** Each request has values of its own, so its answer alone is that to a first row, with those put in. */
  async function client(ask: Ask, alone: string): Promise<void> {
    while (goesOn()) {
      const turn = ++count.sent;
      const isPoisoned = turn % POISON_EVERY === 0;
      const answer = await ask([isPoisoned ? -POISONS[turn % POISONS.length]! : 1000.25, (turn % 2 ** 18) + 0.25]);
      if (isPoisoned) count[answer === undefined ? 'poisoned' : 'wrong']++;
      else if (answer === undefined) count.lost++;
      else count[answer === alone.replace('777.5', `${2 * (turn % 2 ** 18)}.5`) ? 'right' : 'wrong']++;
    }
  }
  async function repeat(everyMs: number, act: () => Promise<unknown>): Promise<void> {
    while (await sleep(everyMs).then(goesOn)) await act();
  }

  const clients: (() => Promise<void>)[] = [];
  for (const ask of askers(pool, grpc)) {
    const alone = await ask([1000.25, 388.75]);
    if (!alone?.includes('777.5')) throw new Error(`a row alone was answered with ${alone}`);
    clients.push(...Array(CLIENTS_PER_PROTOCOL).fill(() => client(ask, alone)));
  }
  const startedAt = performance.now();
  await Promise.all([
    ...clients.map((start) => start()),
    repeat(20, () => {
      const init = { method: 'POST', body: '{"x":[1,2]}', signal: AbortSignal.timeout(1 + (count.sent % 8)) };
      return fetch(`${gateway.url}/json/twice`, init).then(
        (reply) => reply.text(),
        () => count.left++,
      );
    }),
    repeat(7_000, () => gateway.change({ description: `reload ${++count.reloads}` })),
    repeat(10_000, async () => {
      const at = count.deaths++ % replicas.length;
      process.kill(replicas[at]!.pid, 'SIGKILL');
      await sleep(2_000);
      replicas[at] = await run.own(startFake('json', Number(new URL(replicas[at]!.url).port)));
    }),
    repeat(1_000, async () => resident.push(residentMb(gateway.pid))),
  ]);
  const seconds = (performance.now() - startedAt) / 1000;
  await pool.close();
  grpc.close();

  const quarter = Math.floor(resident.length / 4);
  const [early, late] = [resident.slice(quarter, 2 * quarter), resident.slice(-quarter)];
  const { right, wrong, lost, poisoned, left, deaths, reloads } = count;
  return [
    {
      what: `Right answers in ${figure(seconds)} s`,
      measured: right.toLocaleString('en-US'),
      target: 'a million',
      met: right >= 1e6,
    },
    { what: 'Wrong or foreign; lost', measured: `${wrong}; ${lost}`, target: 'none', met: wrong + lost === 0 },
    {
      what: 'Poisoned rows; callers that left; deaths; reloads',
      measured: [poisoned, left, deaths, reloads].map(figure).join('; '),
    },
    { what: 'Resident, second quarter', measured: spread(early, 'MB') },
    atMost(
      'Resident, last quarter over second',
      late.map((mb) => mb / median(early)),
      1.05,
      'x',
    ),
  ];
};
