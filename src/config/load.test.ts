// biome-ignore-all lint/suspicious/noTemplateCurlyInString: these are the config's own variables.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { loadConfig } from './load.js';

const directory = mkdtempSync(join(tmpdir(), 'tensorgate-config-'));
const file = join(directory, 'gateway.yaml');
afterAll(() => rmSync(directory, { recursive: true }));

function load(text, env = {}) {
  writeFileSync(file, text);
  return loadConfig(file, env).settings;
}

function problems(text, env = {}) {
  try {
    load(text, env);
  } catch (error) {
    return error.message.replaceAll(`${directory}/`, '').split('\n');
  }
  throw new Error('the config was accepted');
}

const BASE = 'backends:\n  b: { type: v2, url: "http://127.0.0.1:1" }\nmodels:\n  m: { backend: b }\n';
const withModels = (models) => BASE.replace('  m: { backend: b }\n', () => models);

test('fills in defaults, and parses units', () => {
  const { server, models } = load(
    withModels('  m: { backend: b, timeout: 1.5s, batching: true, cache: { maxSize: 2MiB } }'),
  );
  expect(server).toMatchObject({ host: '127.0.0.1', port: 8080, workers: 1, maxBodySize: 64 * 2 ** 20 });
  expect(server.grpcPort).toBeUndefined();
  expect(models.m).toMatchObject({ timeout: 1500, batching: { maxRows: 256 }, cache: { maxSize: 2 * 2 ** 20 } });
});

test('paths start at the file', () => {
  writeFileSync(join(directory, 'm.onnx'), '');
  expect(load(BASE.replace(/\{ type.*/, '{ type: onnx, path: m.onnx }')).backends.b.path).toBe(
    join(directory, 'm.onnx'),
  );
});

test('a path that leads through a file is a problem of its own key', () => {
  expect(problems(withModels('  m: { backend: b, capture: { path: gateway.yaml/calls } }'))).toEqual([
    expect.stringMatching(/^gateway.yaml:4:\d+ models.m.capture.path: the path cannot be followed: ENOTDIR/),
  ]);
});

test('reports every problem at once, with line, column and a suggestion', () => {
  const text = [
    'server:',
    '  prot: 80',
    '  maxBodySize: lots',
    'backends:',
    '  iris: { type: triton, url: "http://127.0.0.1:1" }',
    '  local: { type: onnx, path: gone.onnx, url: x }',
    '  flow: { type: mlflow }',
    'models:',
    '  a:',
    '    backend: irsi',
    '    timeout: 5',
    '    batching: { max_rows: 4, maxInFlight: 0 }',
    '    inputs: [{ name: x, datatype: float32 }]',
    '  b:',
    'mounts:',
    '  - { path: /x, protocol: mlflow_1, model: c }',
  ].join('\n');
  expect(problems(text)).toMatchInlineSnapshot(`
    [
      "gateway.yaml:2:3 server.prot: unknown key; did you mean "port"?",
      "gateway.yaml:3:16 server.maxBodySize: expected a size, such as 512KiB or 64MiB",
      "gateway.yaml:5:17 backends.iris.type: unknown value; expected one of v2, v2-grpc, tfserving, tfserving-grpc, kserve-v1, seldon, djl, tei, mlflow, mlflow1, torchserve, sagemaker, openai, rerank, onnx, js",
      "gateway.yaml:6:30 backends.local.path: no file at gone.onnx",
      "gateway.yaml:6:41 backends.local.url: unknown key; expected one of type, path, graph, intraOpThreads, interOpThreads, executionProviders, isolation, instances",
      "gateway.yaml:7:3 backends.flow.url: this key is required",
      "gateway.yaml:10:14 models.a.backend: no backend "irsi"; did you mean "iris"?",
      "gateway.yaml:11:14 models.a.timeout: expected a duration with its unit, such as 5ms, 2s or 1m",
      "gateway.yaml:12:17 models.a.batching.max_rows: unknown key; did you mean "maxRows"?",
      "gateway.yaml:12:43 models.a.batching.maxInFlight: expected number to be >=1",
      "gateway.yaml:13:35 models.a.inputs[0].datatype: unknown value; expected one of BOOL, UINT8, UINT16, UINT32, UINT64, INT8, INT16, INT32, INT64, FP16, BF16, FP32, FP64, BYTES",
      "gateway.yaml:14:3 models.b: a model needs exactly one of "backend", "split" and "pipeline"",
      "gateway.yaml:14:5 models.b: has no value; expected keys and values",
      "gateway.yaml:16:27 mounts[0].protocol: unknown value; did you mean "mlflow1"?",
      "gateway.yaml:16:44 mounts[0].model: no model "c"; did you mean "a"?",
    ]
  `);
});

test.each([
  ['a fallback to itself', '  m: { backend: b, fallback: m }', 'cycle: m > m'],
  [
    'a cycle of a split and a shadow',
    '  m: { split: { n: 1 } }\n  n: { backend: b, shadow: { model: m } }',
    'cycle: m > n > m',
  ],
  ['a backend and a split', '  m: { backend: b }\n  n: { backend: b, split: { m: 1 } }', 'exactly one of'],
  ['batching on a split', '  m: { backend: b }\n  n: { split: { m: 1 }, batching: true }', 'models of the split'],
  ['weights of 0', '  m: { backend: b }\n  n: { split: { m: 0 } }', 'above 0'],
  ['a name given twice', '  m: { backend: b }\n  m: { backend: b }', 'unique'],
  ['an input given twice', '  m: { backend: b, inputs: [{ name: x }, { name: x }] }', 'same name as entry 0'],
  ['a name that cannot be in a path', '  a/b: { backend: b }', 'cannot hold "/"'],
  ['YAML 1.1 booleans', '  m: { backend: b, batching: yes }', 'expected true or false, or keys and values'],
  ['tabs', '\tm: { backend: b }', 'Tabs are not allowed'],
  ['two documents', '  m: { backend: b }\n---\nmodels: {}', 'one YAML document'],
])('refuses %s', (_, models, message) => {
  expect(problems(withModels(models))).toContainEqual(expect.stringContaining(message));
});

describe('variables', () => {
  test('are numbers only where a number is wanted', () => {
    const text = `${BASE}server:\n  port: \${PORT}\nauth:\n  keys: [{ key: "\${KEY}" }]\n`;
    const { server, auth } = load(text, { PORT: '9000', KEY: '12345' });
    expect([server.port, auth.keys[0].key]).toEqual([9000, '12345']);
  });

  test('cannot add structure, and have defaults and an escape', () => {
    const text = withModels('  m:\n    backend: b\n    description: ${A} ${B:-two} $${C}');
    expect(load(text, { A: 'x\nfallback: m' }).models.m.description).toBe('x\nfallback: m two ${C}');
  });

  test('that are unset are named once', () => {
    expect(problems(`${BASE}server:\n  port: \${PORT}\n# \${ONLY_A_COMMENT}`)).toEqual([
      'gateway.yaml:6:9 the environment variable PORT is not set; set it, or write ${PORT:-default}',
    ]);
  });

  test('never have their values quoted in a problem', () => {
    const text = `${BASE}auth:\n  keys: [{ key: "\${KEY}" }, { key: "\${KEY}" }]\n`;
    expect(problems(text, { KEY: 'sécret' }).join()).not.toContain('sécret');
  });
});

describe('files as editors save them', () => {
  test.each([
    ['a byte-order mark', `\uFEFF${BASE}`],
    ['CRLF', BASE.replaceAll('\n', '\r\n')],
    ['a document marker', `---\n${BASE}...\n`],
  ])('%s changes nothing', (_, text) => {
    expect(load(text)).toEqual(load(BASE));
  });

  test('anchors and merge keys work', () => {
    const { models } = load(withModels('  m: &m { backend: b, timeout: 2s }\n  n: { <<: *m, maxQueue: 5 }'));
    expect(models.n).toMatchObject({ timeout: 2000, maxQueue: 5 });
  });

  test('names that look like numbers keep their spelling', () => {
    const { models } = load(
      withModels('  1.10: { backend: b, version: 1.10, inputs: [{ name: x, columns: [b, 10, 007] }] }'),
    );
    expect(models['1.10']).toMatchObject({ version: '1.10', inputs: [{ columns: ['b', '10', '007'] }] });
  });

  test('UTF-16 and an empty file are refused with the cause', () => {
    expect(problems(Buffer.from(`\uFEFF${BASE}`, 'utf16le'))).toEqual([
      'gateway.yaml is not UTF-8 text; save it as UTF-8',
    ]);
    expect(problems('')).toEqual([
      'gateway.yaml:1:1 backends: this key is required',
      'gateway.yaml:1:1 models: this key is required',
    ]);
  });
});

test("keeps the spelling of an example's numbers, also in a copy of the settings", () => {
  const example = '{ a: 3.0, id: 18446744073709551615, name: 7, more: [+1, 0x1F, .5, 2., 1e3, -4, true] }';
  const { models } = structuredClone(load(withModels(`  m: { backend: b, example: ${example} }\n`)));
  expect(models.m.example).toBe('{"a":3.0,"id":18446744073709551615,"name":7,"more":[1,31,0.5,2.0,1000.0,-4,true]}');
  expect(problems(withModels('  m: { backend: b, example: [.nan] }\n'))).toEqual([expect.stringContaining('no .nan')]);
});
