import assert from 'node:assert/strict';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { discover } from '../src/cli/init/discover.js';
import { configOf } from '../src/cli/init/draft.js';
import type { Config } from '../src/index.js';
import { writeEnsemble } from '../test/interop/peers/ensemble.js';
import { startMlflow, startTriton } from '../test/interop/peers/index.js';
import { sumOf } from '../test/support/http.js';
import type { Comparison, Row, Run } from './harness/comparison.js';
import { loop } from './harness/loop.js';
import { interleave, throughputRow } from './harness/rounds.js';
import { startGateway } from './harness/servers.js';
import { atLeast, figure, ratios, spread } from './harness/spread.js';
import { JSON_HEADERS, post, v2Path } from './harness/traffic.js';

async function infer(url: string, model: string, name: string, data: number[]): Promise<Record<string, number[]>> {
  const body = JSON.stringify({ inputs: [{ name, datatype: 'FP32', shape: [1, data.length], data }] });
  const { outputs } = JSON.parse(String(await post(url + v2Path(model), Buffer.from(body), JSON_HEADERS)));
  return Object.fromEntries(outputs.map((output: { name: string; data: number[] }) => [output.name, output.data]));
}

export const pipeline: Comparison = async (run) => {
  const root = await mkdtemp(join(tmpdir(), 'ensemble-'));
  try {
    await writeEnsemble(root, 'onnxruntime');
    const config = JSON.parse(JSON.stringify(configOf(await discover([root]))));
    return [...(await threeSteps(run, config)), ...(await cascade(run, config))];
  } finally {
    await rm(root, { recursive: true });
  }
};

function serve(run: Run, { backends, models }: Config, backend = backends.forest!) {
  const own = Object.entries(models).map(([name, model]) => [name, { backend: undefined, ...model }]);
  return run.own(startGateway(backend, Object.fromEntries(own), { backends }));
}

async function threeSteps(run: Run, config: Config): Promise<Row[]> {
  const triton = await run.own(startTriton({ ensemble: true }));
  const { flower } = config.models;
  const gateway = await serve(run, { ...config, models: { ...config.models, merged: { ...flower, batching: true } } });
  const { rows, forest } = triton.expected;
  const flowers = rows.map((row) => row.map((cm) => 10 * cm));
  const client = (
    name: string,
    peer: typeof gateway | typeof triton,
    ask: (mm: number[]) => ReturnType<typeof infer>,
  ) => ({
    name,
    servers: [peer],
    load: (seconds: number) =>
      loop(64, seconds, async (turn) => {
        const at = turn % flowers.length;
        assert.deepEqual((await ask(flowers[at]!)).species, [forest.predict[at]]);
      }),
  });
  const { url } = gateway;
  const all = await interleave(
    run,
    [
      client('The pipeline', gateway, (mm) => infer(url, 'flower', 'mm', mm)),
      client('The pipeline, with batching of its own', gateway, (mm) => infer(url, 'merged', 'mm', mm)),
      client('A client that calls the three in turn', gateway, async (mm) => {
        const { cm } = await infer(url, 'scale', 'mm', mm);
        return infer(url, 'best', 'scores', (await infer(url, 'forest', 'X', cm!)).probabilities!);
      }),
      client(`The ensemble on Triton ${triton.version}`, triton, (mm) => infer(triton.url, 'flower', 'mm', mm)),
    ],
    { seconds: 3 },
  );
  await Promise.all([gateway.stop(), triton.stop()]);
  const over = (ours: number, theirs: number) => ratios(all[ours]!.perSecond, all[theirs]!.perSecond);
  return [
    ...all.map(throughputRow),
    atLeast('The pipeline over that client', over(0, 2), 2, 'x'),
    atLeast('The same, with batching of its own', over(1, 2), 2, 'x'),
    { what: 'Over Triton, without and with that', measured: `${spread(over(0, 3), 'x')}; ${spread(over(1, 3), 'x')}` },
  ];
}

async function cascade(run: Run, config: Config): Promise<Row[]> {
  const mlflow = await run.own(startMlflow());
  const { rows, forest } = mlflow.expected;
  const isUnsure = (at: number) => Math.max(...forest.predict_proba[at]!) < 0.85;
  const places = [...rows.keys()];
  const chosen = [
    places.find(isUnsure)!,
    ...places.filter((at) => Math.max(...forest.predict_proba[at]!) === 1).slice(0, 9),
  ];
  const steps = {
    quick: { model: 'forest' },
    best: { model: 'best', inputs: { scores: 'quick.probabilities' } },
    careful: { model: 'careful', when: { value: 'best.confidence', below: 0.9 } },
  };
  const models = {
    ...config.models,
    careful: { backend: 'backend', batching: true },
    cascade: { pipeline: { steps, outputs: { species: ['careful.predictions', 'best.species'] } } },
  };
  const gateway = await serve(
    run,
    { ...config, models },
    { type: 'mlflow', url: mlflow.url, mlmodel: mlflow.mlmodelPath },
  );
  await loop(64, run.seconds(15), async (turn) => {
    const at = chosen[turn % chosen.length]!;
    assert.deepEqual((await infer(gateway.url, 'cascade', 'X', rows[at]!)).species, [forest.predict[at]]);
  });
  const metrics = await (await fetch(`${gateway.url}/metrics`)).text();
  const read = (name: string, labels: object): number => sumOf(metrics, `tensorgate_${name}`, labels);
  const [all, sent] = [read('step_rows_total', { step: 'quick' }), read('backend_rows_total', { model: 'careful' })];
  const perCall = sent / read('backend_duration_seconds_count', { model: 'careful' });
  return [
    {
      what: 'A cascade that is unsure of a tenth: what MLflow gets',
      measured: `${figure((100 * sent) / all)}% of the rows, ${figure(perCall)} to a call`,
      target: 'those rows, batched',
      met: Math.abs(sent / all - 0.1) < 0.005 && perCall > 1,
    },
  ];
}
