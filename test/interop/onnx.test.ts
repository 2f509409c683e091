import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { startModel } from '../support/gateway.js';
import { runPython } from './peers/index.js';
import { buildModels } from './peers/models.js';

const REQUESTS = 200;

/** For each model, the row axis of each output where it is not the first; null where it has none. */
const MODELS = {
  'sklearn-pipeline': {},
  'sklearn-two-targets': { probabilities: 1 },
  'sklearn-two-values': {},
  'sklearn-outliers': {},
  'xgboost-classes': {},
  'xgboost-values': {},
  'lightgbm-classes': {},
  'lightgbm-values': {},
  'torch-mlp': {},
  'torch-tagger': { state: 1 },
  'torch-detector': { finds: null },
};

const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value, key)]));

/** Another batch size, or another build of the runtime, changes the last digits. */
function roughly(value) {
  if (Array.isArray(value)) return value.map(roughly);
  if (typeof value === 'object') return mapValues(value, roughly);
  return typeof value === 'number' ? expect.closeTo(value, 4) : value;
}

describe.each(Object.entries(MODELS))('%s', (name, axes) => {
  test("answers as Python's runtime does, whole and by row, with batching off and on", async () => {
    const folder = await (name.startsWith('torch')
      ? buildModels('torchserve', 'build_onnx_torch.py')
      : buildModels('mlserver', 'build_onnx_trees.py'));
    const path = join(folder, `${name}.onnx`);
    const script = join(import.meta.dirname, 'clients/onnx_reference.py');
    const { input, cases } = JSON.parse(await runPython('mlserver', script, [path, String(REQUESTS)]));
    const ownRow = (value, output) =>
      axes[output] === null ? value : axes[output] === 1 ? value.map(([row]) => row) : value[0];

    for (const batching of [false, { maxInFlight: 1 }]) {
      const { post } = await startModel({ type: 'onnx', path }, { batching });
      const check = async ({ rows, whole, alone }) => {
        const { outputs } = (await post('/v1/models/m:predict', { inputs: rows })).json;
        expect(outputs).toEqual(roughly(Object.keys(whole).length > 1 ? whole : Object.values(whole)[0]));
        const byRow = await post(
          '/json/m',
          rows.map((row) => ({ [input]: row })),
        );
        expect(byRow.json).toEqual(roughly(alone.map((answer) => mapValues(answer, ownRow))));
      };
      for (let at = 0; at < cases.length; at += 20) await Promise.all(cases.slice(at, at + 20).map(check));
    }
  });
});
