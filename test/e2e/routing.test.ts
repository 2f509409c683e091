import { describe, expect, onTestFinished, test } from 'vitest';
import { ConfigError, createGateway } from '../../src/index.js';
import { ROOT, startGateway } from '../support/gateway.js';
import { client } from '../support/http.js';
import { startServer } from '../support/server.js';

const DOUBLE = { type: 'onnx', path: 'test/fixtures/onnx/double.onnx' };
const one = (rest = {}) => ({ backends: { b: DOUBLE }, models: { m: { backend: 'b' } }, ...rest });
const two = (rest = {}) => one({ models: { m: { backend: 'b' }, 'ü n': { backend: 'b' } }, ...rest });
const INPUTS = { inputs: [[1, 2]] };

describe('the dialect on a shared path', () => {
  test('is the usual one where nothing says otherwise', async () => {
    const gateway = await startGateway(one());
    expect((await gateway.post('/v1/models/m:predict', INPUTS)).json).toEqual({ outputs: [[2, 4]] });
    expect((await gateway.post('/predictions/m', [1, 2])).json).toEqual([2, 4]);
    expect((await gateway.post('/invocations', INPUTS)).json).toEqual({ predictions: [[2, 4]] });
  });

  test('is the one that the request proves', async () => {
    const gateway = await startGateway(one());
    const reply = await gateway.post('/invocations', '{"data":[[1,2]]}', {
      'content-type': 'application/json; format=pandas-split',
    });
    expect(reply.json).toEqual([[2, 4]]);
  });

  test("is that of the model's backend", async () => {
    const kserve = await startServer(({ method }) => ({ body: method === 'GET' ? {} : { anything: 'at all' } }));
    const gateway = await startGateway(one({ backends: { b: { type: 'kserve-v1', url: kserve.url } } }));
    expect((await gateway.get('/v1/models/m')).json).toEqual({ name: 'm', ready: true });
    expect((await gateway.post('/v1/models/m:predict', { custom: 1 })).json).toEqual({ anything: 'at all' });
  });

  test("is the mount's, at the root too, where the other protocols' own paths still work", async () => {
    const gateway = await startGateway(two({ mounts: [{ path: '/', protocol: 'mlflow1', model: 'm' }] }));
    expect((await gateway.post('/invocations', INPUTS)).json).toEqual([[2, 4]]);
    expect((await gateway.post('/v1/models/m:predict', INPUTS)).json).toEqual({ outputs: [[2, 4]] });
  });
});

describe('the model', () => {
  test('comes from model_name, or else the answer gives the URLs that would work', async () => {
    const gateway = await startGateway(two());
    const named = await gateway.post(`/invocations?model_name=${encodeURIComponent('ü n')}`, INPUTS);
    expect([named.status, named.headers['x-tensorgate-model']]).toEqual([200, '%C3%BC%20n']);
    const { status, json } = await gateway.post('/invocations', INPUTS);
    expect([status, json.message]).toEqual([
      400,
      expect.stringContaining('/mlflow/m/invocations or /mlflow/%C3%BC%20n/invocations'),
    ]);
    expect((await gateway.post('/mlflow/%C3%BC%20n/invocations', INPUTS)).status).toBe(200);
  });

  test("under a mount is the mount's, by whatever name the old server had for it", async () => {
    const gateway = await startGateway(two({ mounts: [{ path: '/legacy/', protocol: 'tfserving', model: 'm' }] }));
    expect((await gateway.post('/legacy/v1/models/old_name:predict', INPUTS)).json).toEqual({ outputs: [[2, 4]] });
  });

  test.each(['/v2/models/constructor', '/v2/models/__proto__', '/json/toString'])('%s does not exist', async (path) => {
    const gateway = await startGateway(one());
    expect((await gateway.send(path.startsWith('/json') ? 'POST' : 'GET', path)).status).toBe(404);
  });
});

test("a mount's own port speaks only its protocol", async () => {
  const gateway = await startGateway(two({ mounts: [{ port: 0, protocol: 'mlflow1', model: 'm' }] }));
  const old = client(`http://127.0.0.1:${gateway.mountPorts[0]}`);
  onTestFinished(old.close);
  expect((await old.post('/invocations', INPUTS)).json).toEqual([[2, 4]]);
  expect((await old.get('/ping')).status).toBe(200);
  expect((await old.get('/v2/models/m')).status).toBe(404);
});

test('a wrong method, route or encoding is a 4xx that says so', async () => {
  const gateway = await startGateway(one());
  const replies = [
    await gateway.get('/v2/models/m/infer'),
    await gateway.get('/mlflow/m/nothing'),
    await gateway.get('/v2/models/%E0%A4%A'),
    await gateway.post('/invocations', '{}', { 'content-encoding': 'br' }),
    await gateway.post('/invocations', '{}', { 'content-encoding': 'gzip' }),
  ];
  expect(replies.map(({ status }) => status)).toEqual([405, 404, 400, 415, 400]);
  expect(replies[1].json.error_code).toBe('RESOURCE_DOES_NOT_EXIST');
});

describe('createGateway', () => {
  test('answers with no port open, and reloads', async () => {
    const gateway = await createGateway(one(), { baseDir: ROOT });
    onTestFinished(gateway.close);
    const predict = (model) => gateway.fetch(`/json/${model}`, { method: 'POST', body: '{"x":[1.5]}' });
    expect(await (await predict('m')).json()).toEqual({ y: [3] });
    await gateway.reload(one({ models: { n: { backend: 'b' } } }));
    expect([(await predict('m')).status, (await predict('n')).status]).toEqual([404, 200]);
  });

  test('rejects a bad config with all its problems', async () => {
    const attempt = createGateway({ backends: {}, models: { m: { backend: 'b', batchng: true } } });
    await expect(attempt).rejects.toBeInstanceOf(ConfigError);
    await expect(attempt).rejects.toThrow(
      'models.m.batchng: unknown key; did you mean "batching"?\nmodels.m.backend: no backend "b"',
    );
  });
});
