import { PassThrough } from 'node:stream';
import { describe, expect, test, vi } from 'vitest';
import { parse } from 'yaml';
import { discover, readSignatures } from '../../src/cli/init/discover.js';
import { configOf } from '../../src/cli/init/draft.js';
import { applyExamples, askExamples } from '../../src/cli/init/examples.js';
import { renderConfig } from '../../src/cli/init/render.js';
import { loadConfig } from '../../src/config/load.js';
import { parseConfig } from '../../src/config/parse.js';
import { command, saveConfig, serveCommand, tensorgate } from '../support/command.js';
import { connect, failing, startGrpcServer, status } from '../support/grpc.js';
import { openServer, startServer } from '../support/server.js';
import { DOUBLING_METADATA, doubling, v2Handler } from '../support/v2.js';

/** A server with a fixed answer for each path. */
const startRoutes = (routes) => startServer(({ path }) => routes[path]);
const ok = (body) => ({ body });

function startListing(names, metadata = {}) {
  const v2 = v2Handler(doubling, { metadata, server: { name: 'triton', version: '2.51.0' } });
  const index = names.map((name) => ({ name, state: 'READY' }));
  return startServer((request) =>
    request.path === '/v2/repository/index' ? ok([...index, { name: 'unloaded' }]) : v2(request),
  );
}

/** What `init` prints, and the settings that the loader makes of it. */
async function initialise(targets, { model = [], example = [], batching = undefined } = {}) {
  const draft = await discover(targets, model);
  await readSignatures(draft);
  applyExamples(draft, example);
  const yaml = renderConfig(draft, { batching });
  return { draft, yaml, ...loadConfig(saveConfig(yaml), {}).settings };
}

const MLFLOW = {
  '/ping': ok('\n'),
  '/invocations': { status: 415, body: 'This predictor only supports the following content types: text/csv' },
};
const TORCHSERVE = {
  '/ping': ok({ status: 'Healthy' }),
  '/api-description': ok({ info: { title: 'TorchServe APIs' } }),
};
const KSERVE = {
  '/v2': ok({ name: 'kserve', version: '0.21.0' }),
  '/v1/models': ok({ models: ['b', 'a'] }),
  '/v2/models': ok({ models: ['b', 'a'] }),
};
const TFSERVING = { '/v1/models': { status: 400, body: { error: 'Missing model name in request.' } } };

describe('telling servers apart', () => {
  test.each([
    ['MLflow 3', 'mlflow', '', ['model'], { ...MLFLOW, '/version': ok('3.18.2') }],
    ['MLflow 1.30', 'mlflow1', '/invocations', ['model'], { ...MLFLOW, '/version': ok('1.30.1') }],
    ['MLflow without /version', 'mlflow1', '', ['model'], MLFLOW],
    ['KServe', 'kserve-v1', '/', ['a', 'b'], KSERVE],
    ['KServe, by a V2 URL', 'v2', '/v2/models/a/infer', ['a'], KSERVE],
    ['TF Serving', 'tfserving', '/v1/models/half%20plus:predict', ['half plus'], TFSERVING],
    ['TorchServe', 'torchserve', '/predictions/resnet/1.0', ['resnet'], { ...TORCHSERVE, '/v2': ok({ name: 'ts' }) }],
    [
      'TorchServe with keys',
      'torchserve',
      '/predictions/resnet',
      ['resnet'],
      { '/ping': { status: 400, body: { code: 400, type: 'InvalidKeyException' } } },
    ],
    ['Seldon', 'seldon', '/api/v1.0/predictions', ['iris'], { '/api/v1.0/metadata': ok({ name: 'iris' }) }],
    ['Seldon without metadata', 'seldon', '', ['model'], { '/health/ping': ok('pong') }],
    ['DJL', 'djl', '', ['bert'], { '/ping': ok({ bert: { status: 'Healthy' } }) }],
    [
      'a SageMaker container that looks like MLflow',
      'sagemaker',
      '',
      ['model'],
      { '/ping': ok('\n'), '/invocations': { status: 415, body: 'This predictor only supports CSV data' } },
    ],
    [
      'a SageMaker multi-model container',
      'sagemaker',
      '',
      ['a', 'b'],
      {
        '/ping': ok({ status: 'Healthy' }),
        '/models': ok({ models: [{ modelName: 'a' }], nextPageToken: '1' }),
        '/models?next_page_token=1': ok({ models: [{ modelName: 'b' }] }),
      },
    ],
    [
      "MLServer with MLflow's routes",
      'v2',
      '',
      ['m'],
      {
        ...MLFLOW,
        '/v2': ok({ name: 'mlserver' }),
        '/v2/repository/index': ok([{ name: 'm', state: 'READY' }]),
      },
    ],
  ])('%s is %s', async (_, type, path, names, routes) => {
    const { url } = await startRoutes(routes);
    const { backends, models } = await initialise([url + path]);
    expect(Object.values(backends)).toMatchObject([{ type, url: [url] }]);
    expect(Object.keys(models)).toEqual(names);
  });

  test("keeps an ingress's prefix", async () => {
    const { url } = await startRoutes({ '/seldon/ns/iris/api/v1.0/metadata': ok({ name: 'iris' }) });
    const { backends } = await initialise([`${url}/seldon/ns/iris/api/v1.0/predictions`]);
    expect(backends.seldon.url).toEqual([`${url}/seldon/ns/iris`]);
  });

  test.each(['grpc://', 'http://', ''])('finds V2 over gRPC at %s', async (scheme) => {
    const { url, port } = await startGrpcServer({
      ServerMetadata: () => ({ name: 'triton', version: '2' }),
      RepositoryIndex: () => ({
        models: ['READY', 'State.READY', 'UNAVAILABLE'].map((state) => ({ name: state, state })),
      }),
      ModelMetadata: () => DOUBLING_METADATA,
    });
    const { backends, models, yaml } = await initialise([`${scheme}127.0.0.1:${port}`]);
    expect(Object.keys(models)).toEqual(['READY', 'State.READY']);
    expect(backends.triton).toMatchObject({ type: 'v2-grpc', url: [url] });
    expect(yaml).toContain('# takes x FP32 [-1,-1]');
  });

  test('finds TF Serving over gRPC, and refuses other gRPC servers', async () => {
    const tf = await startGrpcServer({ GetModelStatus: () => Promise.reject(failing(status.INVALID_ARGUMENT)) });
    const { backends, models } = await initialise([tf.url], { model: ['a', 'b'] });
    expect(backends.tfserving.type).toBe('tfserving-grpc');
    expect(Object.keys(models)).toEqual(['a', 'b']);
    const other = await startGrpcServer({ Check: () => ({}) });
    await expect(discover([other.url])).rejects.toThrow('speaks gRPC, but none of V2 (Open Inference), TF Serving');
  });
});

describe('errors', () => {
  test.each([
    ['knows no route', () => undefined, 'answers, but not as any of V2'],
    ['answers everything with a page', () => ok('<html></html>'), 'answers, but not as any of V2'],
    ['wants a key', () => ({ status: 401 }), 'wants credentials'],
    ['is starting', () => ({ status: 503 }), 'is not ready'],
    ['lists no models', ({ path }) => TFSERVING[path], 'is TF Serving, which does not list its models; name each with'],
    ['is a management port', ({ path }) => ({ '/models': ok({ models: [{ modelName: 'a' }] }) })[path], 'is a manag'],
  ])('a server that %s', async (_, handle, message) => {
    const { url } = await startServer(handle);
    await expect(discover([url])).rejects.toThrow(`${url} ${message}`);
  });

  test('a redirect is reported and not followed', async () => {
    const other = await startListing(['m']);
    const { url } = await startServer(({ path }) => ({ status: 307, headers: { location: other.url + path } }));
    await expect(discover([url])).rejects.toThrow('answers with a redirect');
    expect(other.requests).toEqual([]);
  });

  test('a closed port fails the command, and prints no config', async () => {
    const { url, close } = await openServer(() => undefined);
    await close();
    const stderr = `${url} could not be reached (ECONNREFUSED)\n`;
    expect(await command('init', url)).toEqual({ code: 1, stdout: '', stderr });
  });

  test('a misspelt model, file or example', async () => {
    const { url } = await startListing(['forest']);
    await expect(discover([`${url}/v2/models/forrest`])).rejects.toThrow('did you mean "forest"?');
    await expect(discover(['missing.onnx'])).rejects.toThrow('no file at');
    await expect(discover(['gateway.yaml'])).rejects.toThrow('a config goes after --config');
    await expect(initialise([url], { example: ['forrest=[1]'] })).rejects.toThrow('did you mean "forest"?');
    await expect(initialise([url], { example: ['[1,'] })).rejects.toThrow('is not JSON');
  });
});

describe('the config', () => {
  test('has signatures as comments, and batching off unless asked for', async () => {
    const { url } = await startListing(['m'], DOUBLING_METADATA);
    const { yaml, models } = await initialise([url]);
    expect(yaml).toContain('    # takes x FP32 [-1,-1]\n    # gives y FP32 [-1,-1]\n');
    expect(yaml).toContain('tensorgate check');
    expect(yaml).not.toContain('example');
    expect(models.m.batching).toBeUndefined();
    expect((await initialise([url], { batching: true })).models.m.batching).toBeDefined();
  });

  test('gives clashing names a number, and asks each server for its own', async () => {
    const [first, second] = await Promise.all([startListing(['m']), startListing(['m', 'm-2'])]);
    const { models } = await initialise([first.url, second.url, `${first.url}/v2/models/m`]);
    const routes = Object.entries(models).map(([name, { backend, upstreamModel }]) => [name, backend, upstreamModel]);
    expect(routes).toEqual([
      ['m', 'triton', undefined],
      ['m-2', 'triton-2', 'm'],
      ['m-2-2', 'triton-2', 'm-2'],
    ]);
  });

  test("keeps a server's names as text", async () => {
    const variable = ['$', '{HOME}'].join('');
    const names = [
      'a\nauth: {}',
      `x/${variable}`,
      `$${variable}:`,
      'true',
      '10',
      '<<',
      '__proto__',
      '*a #b',
      'é\u2028\x1b',
    ];
    const { url } = await startListing(names, { inputs: [{ name: 'x\nlog: 1\r\x85', datatype: 'FP32', shape: [-1] }] });
    const { yaml, models, draft } = await initialise([url]);
    expect(Object.keys(parse(yaml))).toEqual(['backends', 'models']);
    expect(yaml).not.toMatch(/[^\n -~é]/);
    for (const own of [models, configOf(draft).models]) {
      const asked = Object.entries(own).map(([name, { upstreamModel = name }]) => upstreamModel);
      expect(asked.sort()).toEqual(names.toSorted());
    }
  });

  test('takes examples from flags, and says where one is missing', async () => {
    const { url } = await startListing(['a', 'b', 'c']);
    const some = await initialise([url], { example: ['a={"text":"x=1, y: [2]"}'] });
    expect(some.models.a.example).toBe('{"text":"x=1, y: [2]"}');
    expect(some.yaml.match(/# example: one real row/g)).toHaveLength(2);
    const all = await initialise([url], { example: ['[1.5,2]', 'b="hi"'] });
    expect(Object.values(all.models).map(({ example }) => example)).toEqual(['[1.5,2]', '"hi"', '[1.5,2]']);
  });

  test("keeps the spelling of an example's numbers, with a file and without", async () => {
    const { url } = await startListing(['m']);
    const example = '{"id":9007199254740993,"income":5.0}';
    const { models, draft } = await initialise([url], { example: [example] });
    expect(models.m.example).toBe(example);
    applyExamples(draft, [example]);
    expect(parseConfig(configOf(draft), '.').models.m.example).toBe(example);
  });

  test('asks for examples, again after a mistake', async () => {
    const draft = await discover([(await startListing(['a', 'b', 'c'])).url]);
    const [input, output] = [new PassThrough(), new PassThrough()];
    input.end('[1,\n[1,2]\n\n');
    await askExamples(draft, input, output);
    const { models } = parseConfig(configOf(draft), '.');
    expect(Object.values(models).map(({ example }) => example)).toEqual(['[1,2]', undefined, undefined]);
    expect(String(output.read())).toMatch(/for a: .*is not JSON.*\nA row for a: A row for b: A row for c: $/);
  });
});

describe('the commands', () => {
  const DOUBLE = 'test/fixtures/onnx/double.onnx';

  test('what init prints validates and serves from any folder', async () => {
    const { url } = await startListing(['m'], DOUBLING_METADATA);
    const { code, stdout, stderr } = await command('init', url, DOUBLE);
    expect([code, stderr]).toEqual([0, `${url} is triton 2.51.0; models: m\n`]);
    const file = saveConfig(stdout);
    expect((await command('validate', '-c', file)).stdout).toContain('is valid: m, double');
    const gateway = await serveCommand(['-c', file]);
    for (const model of ['m', 'double']) {
      expect((await gateway.post(`/json/${model}`, { x: [1, 2] })).json).toEqual({ y: [2, 4] });
    }
  });

  test('serve needs no file', async () => {
    const { url } = await startListing(['m'], DOUBLING_METADATA);
    const gateway = await serveCommand([url, DOUBLE, '--batching', '--host', '127.0.0.1', '--grpc-port', '0']);
    for (const model of ['m', 'double']) {
      expect((await gateway.post(`/json/${model}`, { x: [3] })).json).toEqual({ y: [6] });
      expect(await gateway.metric('tensorgate_batch_rows_count', { model })).toBe(1);
    }
    expect((await connect(gateway.grpcPort).call('ModelReady', { name: 'double' })).reply).toEqual({ ready: true });
  });

  test.each([
    [[], 'say what to serve'],
    [['--demo', DOUBLE], 'say what to serve'],
    [['--demo', '--batching'], 'go with URLs'],
    [['--demo', '--port', '80a'], 'A port is a whole number'],
  ])('serve %j is refused', async (args, message) => {
    expect(await tensorgate('serve', ...args)).toMatchObject({ code: 1, stderr: expect.stringContaining(message) });
  });

  test('schema prints the JSON Schema', async () => {
    expect(JSON.parse((await command('schema')).stdout).required).toEqual(['backends', 'models']);
  });
});

test('credentials reach the server, and the config gets a variable in their place', async () => {
  const model = v2Handler(doubling, { metadata: DOUBLING_METADATA });
  const { url } = await startServer((request) => {
    if (request.headers.authorization !== 'Bearer sesame' || request.headers['x-team'] !== 'red')
      return { status: 401 };
    return request.path === '/v2/repository/index'
      ? { body: [{ name: 'm', state: 'READY' }] }
      : request.path.startsWith('/v2')
        ? model(request)
        : undefined;
  });
  expect((await command('init', url)).stderr).toContain('--header');
  vi.stubEnv('TOKEN', 'sesame');
  const { stdout, stderr } = await command(
    'init',
    url,
    '--header',
    `Authorization: Bearer \${TOKEN}`,
    '--header',
    'X-Team: red',
  );
  expect(stdout).toContain(`headers: { authorization: "Bearer \${TOKEN}", x-team: "\${BACKEND_X_TEAM}" }`);
  expect(stderr).toContain('set BACKEND_X_TEAM');
  expect(stdout + stderr).not.toMatch(/sesame|\bred\b/);
  vi.stubEnv('BACKEND_X_TEAM', 'red');
  const gateway = await serveCommand(['--config', saveConfig(stdout)]);
  expect((await gateway.post('/json/m', { x: [1] })).json).toEqual({ y: [2] });
});
