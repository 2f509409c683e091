import { readFileSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { DELIBERATE, differ } from './differential/compare.js';
import * as styles from './differential/requests.js';
import * as peers from './peers/index.js';

/** Per server. A longer run sets these. */
const COUNT = Number(process.env.DIFFERENTIAL_COUNT ?? 2_000);
const SEED = Number(process.env.DIFFERENTIAL_SEED ?? 1);

/** A server without metadata, with and without a signature in the config. */
const declaring =
  (type, name, keys = {}) =>
  ({ url }) =>
    [{}, { inputs: [{ name: 'x' }] }].map((model) => ({
      name,
      backend: { type, url, ...keys },
      model,
      typed: true,
      mends: 'inputs' in model,
      squeezes: type === 'sagemaker',
    }));

const withMlmodel =
  (type) =>
  ({ url, mlmodelPath }) =>
    [undefined, mlmodelPath].map((mlmodel) => ({
      name: 'm',
      backend: { type, url, mlmodel },
      mends: mlmodel !== undefined,
    }));

const v2 =
  (name, marks = false) =>
  ({ url }) => [{ name, backend: { type: 'v2', url }, typed: true, mends: true, marks }];

const mlserver = (name) => ({
  start: () => peers.startMlserver({ models: [name] }),
  path: `/v2/models/${name}/infer`,
  style: styles.mlserver,
  setups: v2(name, true),
});

const mlflow = (type, start, style) => [
  {
    start: () => start('mirror'),
    path: '/invocations',
    style: (dice) => style(dice, false),
    setups: ({ url }) => [{ name: 'm', backend: { type, url } }],
  },
  {
    start: () => start('typed-mirror'),
    path: '/invocations',
    style: (dice) => style(dice, true),
    setups: withMlmodel(type),
  },
];

const SERVERS = {
  'MLflow 3': mlflow('mlflow', peers.startMlflow, styles.mlflow),
  'MLflow 1': mlflow('mlflow1', peers.startMlflow1, styles.mlflow1),
  MLServer: [mlserver('mirror'), mlserver('typed-mirror')],
  KServe: [
    {
      start: peers.startKserve,
      path: '/v1/models/mirror:predict',
      style: styles.kserve,
      setups: declaring('kserve-v1', 'mirror'),
    },
  ],
  Seldon: [
    {
      start: () => peers.startSeldon('mirror'),
      path: '/predict',
      style: styles.seldon,
      setups: declaring('seldon', 'm'),
    },
  ],
  TorchServe: [
    {
      start: () => peers.startTorchserve({ mirror: true, envelope: 'json' }),
      path: '/predictions/mirror',
      style: styles.torchserve,
      setups: declaring('torchserve', 'mirror', { envelope: 'json' }),
    },
  ],
  Triton: [
    {
      start: () => peers.startTriton({ models: ['mirror'] }),
      path: '/v2/models/mirror/infer',
      style: styles.triton,
      setups: v2('mirror'),
    },
  ],
  SageMaker: [
    { start: peers.startSagemaker, path: '/invocations', style: styles.sagemaker, setups: declaring('sagemaker', 'm') },
  ],
};

test.each(Object.entries(SERVERS))(
  '%s answers through the gateway as it does directly',
  { timeout: 600 * COUNT + 240_000 },
  async (name, models) => {
    for (const { start, setups, ...rest } of models) {
      const peer = await start();
      onTestFinished(peer.stop);
      const { differences, ...counts } = await differ({
        ...rest,
        url: peer.url,
        setups: setups(peer),
        count: COUNT / models.length,
        seed: SEED,
      });
      console.log(name, JSON.stringify({ ...counts, differences: differences.length }));
      expect(differences.slice(0, 10)).toEqual([]);
      // Agreement would mean little if the server refused nearly everything, or if no calls were merged.
      expect(counts.answered).toBeGreaterThan(counts.sent / 5);
      expect(counts.mergedCalls).toBeGreaterThan(0);
    }
  },
);

test('the manual lists each deliberate difference', () => {
  const page = readFileSync('docs/compatibility.md', 'utf8');
  expect(Object.keys(DELIBERATE).filter((name) => !page.includes(`| ${name} |`))).toEqual([]);
});
