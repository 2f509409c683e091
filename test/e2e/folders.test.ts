import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { command, saveConfig, scratchFolder, serveCommand } from '../support/command.js';
import { tensor } from '../support/v2.js';

const IRIS = new URL('../../config/models/iris.onnx', import.meta.url);
const DOUBLE = new URL('../fixtures/onnx/double.onnx', import.meta.url);
const FLOWERS = [5.1, 3.5, 1.4, 0.2, 6.7, 3, 5.2, 2.3];

function folderOf(files) {
  const root = scratchFolder();
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(root, path)), { recursive: true });
    if (content instanceof URL) cpSync(content, join(root, path));
    else writeFileSync(join(root, path), content);
  }
  return root;
}

const IRIS_CONFIG = `name: "iris"  # as the folder
platform: "onnxruntime_" 'onnx'
max_batch_size: 8
input [ { name: "X", data_type: TYPE_FP32, dims: [ 2, 2 ], reshape: { shape: [ 4 ] } } ]
output { name: "output_label" data_type: TYPE_INT64 dims: 1 reshape { shape: [] } }
output: < name: "output_probability"; data_type: TYPE_FP32; dims: 3; label_filename: "names.txt" >
dynamic_batching { max_queue_delay_microseconds: 500 preferred_batch_size: [4, 8] }
instance_group [ { count: 2, kind: KIND_CPU } ]
version_policy: { latest: { num_versions: 2 } }
parameters { key: "intra_op_thread_count" value: { string_value: "1" } }
`;

const ENSEMBLE = `platform: "ensemble"
max_batch_size: 8
input { name: "HALF" data_type: TYPE_FP32 dims: 4 }
output { name: "SCORES" data_type: TYPE_FP32 dims: 3 }
ensemble_scheduling { step [
  { model_name: "plain" model_version: 1 input_map { key: "X" value: "whole" } output_map { key: "output_probability" value: "SCORES" } },
  { model_name: "double" model_version: -1 input_map { key: "x" value: "HALF" } output_map { key: "y" value: "whole" } }
] }
`;

const REPOSITORY = {
  'iris/config.pbtxt': `\ufeff${IRIS_CONFIG.replaceAll('\n', '\r\n')}`,
  'iris/names.txt': 'setosa\nversicolor\nvirginica\n',
  'iris/1/model.onnx': IRIS,
  'iris/2/model.onnx': IRIS,
  'iris/10/model.onnx/model.onnx': IRIS,
  'plain/1/model.onnx': IRIS,
  'double/3/model.onnx': DOUBLE,
  'both/config.pbtxt': ENSEMBLE,
};

test.each(['serve', 'init'])('%s takes a Triton repository', async (verb) => {
  const root = folderOf(REPOSITORY);
  const printed = verb === 'init' && (await command('init', root));
  if (printed) {
    expect(printed.stderr).toBe(
      `${root}/iris/config.pbtxt:7: preferred_batch_size is not honoured, which changes no answer\n`,
    );
    expect(printed.stdout).toMatch(/instances: 2\n +intraOpThreads: 1\n/);
    expect(printed.stdout).toContain('batching: { maxRows: 8, maxWait: "0.5ms" }');
  }
  const gateway = await serveCommand(printed ? ['--config', saveConfig(printed.stdout)] : [root]);
  expect((await gateway.get('/v2/models/iris')).json).toMatchObject({
    versions: ['2', '10'],
    inputs: [{ shape: [-1, 2, 2] }],
    outputs: [{ shape: [-1, 1] }, { shape: [-1, 3] }],
  });

  const outputs = [{ name: 'output_label' }, { name: 'output_probability', parameters: { classification: 1 } }];
  const infer = (path) =>
    gateway.post(`/v2/models/${path}/infer`, { inputs: [tensor('X', 'FP32', [2, 2, 2], FLOWERS)], outputs });
  for (const [path, version] of Object.entries({ iris: '10', 'iris/versions/2': '2', 'iris/versions/10': '10' })) {
    expect((await infer(path)).json).toMatchObject({
      model_version: version,
      outputs: [
        { shape: [2, 1], data: [0, 2] },
        { data: [expect.stringMatching(/:0:setosa$/), expect.stringMatching(/:2:virginica$/)] },
      ],
    });
  }
  expect((await infer('iris/versions/1')).status).toBe(404);

  const row = FLOWERS.slice(4);
  const { output_probability: SCORES } = (await gateway.post('/json/plain', { X: row })).json;
  expect((await gateway.post('/json/both', { HALF: row.map((value) => value / 2) })).json).toEqual({ SCORES });
});

test('whatever cannot be honoured is named with its file and line, and --model takes the rest', async () => {
  const variant = (name, from, to) => ({
    [`${name}/config.pbtxt`]: IRIS_CONFIG.replace('"iris"', `"${name}"`).replace(from, to),
    [`${name}/names.txt`]: 'a\nb\nc\n',
    [`${name}/1/model.onnx`]: IRIS,
  });
  const root = folderOf({
    ...REPOSITORY,
    ...variant('a', /platform.*/, 'backend: "python"'),
    ...variant('b', 'dynamic_batching', 'sequence_batching'),
    ...variant('c', 'dims: 3', 'dims: [3'),
    ...variant('d', 'names.txt', 'gone.txt'),
    ...variant('e', 'TYPE_INT64', 'TYPE_INT32'),
    'f/config.pbtxt': ENSEMBLE.replace('value: "HALF"', 'value: "HALVES"'),
  });
  const { code, stderr } = await command('init', root);
  expect([code, ...stderr.replaceAll(`${root}/`, '').trim().split('\n')]).toEqual([
    1,
    'a/config.pbtxt:2: the backend "python" cannot be honoured; only ONNX models and ensembles can',
    'b/config.pbtxt:7: sequence_batching cannot be honoured',
    'c/config.pbtxt:6: expected , or ], but found ";"',
    'd/config.pbtxt:6: there is no file "gone.txt" beside the config',
    'e/config.pbtxt:5: "output_label" is INT32 [-1] here, but INT64 [-1] in e/1/model.onnx',
    expect.stringMatching(/^f\/config.pbtxt:7: no step and no input gives "HALVES"/),
    expect.stringMatching(/--model NAME/),
  ]);
  const some = await command('init', root, '--model', 'both');
  expect(some.stdout.split('models:\n')[1].match(/^ {2}\w+/gm)).toEqual(['  both', '  plain', '  double']);
});

const COLUMNS = ['a', 'b', 'c', 'd'].map((name) => ({ type: 'double', name, required: true }));

test('an MLflow folder is served by its onnx flavor, with the columns of its signature', async () => {
  const flavor =
    'flavors:\n  onnx:\n    data: model.onnx\n    onnx_session_options:\n      graph_optimization_level: 1\n';
  const root = folderOf({
    MLmodel: `${flavor}signature:\n  inputs: '${JSON.stringify(COLUMNS)}'\n`,
    'model.onnx': IRIS,
  });
  expect((await command('init', root)).stderr).toBe(`${root}/MLmodel:5: graph_optimization_level is not honoured\n`);
  const gateway = await serveCommand([root]);
  const reply = await gateway.post('/invocations', { dataframe_records: [{ d: 2.3, c: 5.2, b: 3, a: 6.7 }] });
  expect(reply.text).toMatch(/"output_label":\[?2/);
});

test('another flavor is refused, with the mend', async () => {
  const root = folderOf({ MLmodel: 'artifact_path: model\nflavors:\n  sklearn: {}\n' });
  expect((await command('serve', root)).stderr).toMatch(/MLmodel:3: only the onnx flavor .*mlflow models serve/);
});
