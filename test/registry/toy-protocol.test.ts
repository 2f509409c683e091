import { expect, test, vi } from 'vitest';
import { discover } from '../../src/cli/init/discover.js';
import { configJsonSchema } from '../../src/config/issues.js';
import { startGateway, startModel } from '../support/gateway.js';
import { startServer } from '../support/server.js';
import { DOUBLING_METADATA, rowsRequest, startV2 } from '../support/v2.js';

// A protocol whose bodies are `{"toy": rows}`. This descriptor is all that the gateway is told of it.
vi.mock('../../src/protocols/registry.js', async (original) => {
  const { z } = await import('zod');
  const { parseJson } = await import('../../src/codecs/json/read.js');
  const { overHttp } = await import('../../src/protocols/descriptor.js');
  const { failureOf } = await import('../../src/protocols/shared/http/failure.js');
  const { jsonMessage, jsonReply } = await import('../../src/protocols/shared/http/messages.js');
  const { readRows, writeRows } = await import('../../src/protocols/shared/json/instances.js');
  const read = ({ body }) => readRows(parseJson(body).get('toy'), '"toy"');
  const toy = {
    name: 'toy',
    title: 'Toy',
    callers: {
      summary: 'nothing',
      http: {
        routes: [{ methods: ['POST'], path: '/play/{model}', operation: 'predict' }],
        decode: ({ message }) => read(message),
        encode: ({ outputs }) => jsonReply({ toy: writeRows(outputs, false) }),
        error: ({ status, message }) => jsonReply({ broken: message }, status),
      },
      example: {
        path: (model) => `/play/${model}`,
        layouts: [
          { write: (_, { inputs }) => ({ toy: writeRows(inputs, false) }), schema: () => ({ type: 'object' }) },
        ],
        reply: () => ({ type: 'object' }),
      },
    },
    backends: [
      overHttp({
        type: 'toy',
        keys: { colour: z.string().default('red') },
        open: ({ colour }) => ({
          protocol: 'toy',
          operations: ['predict'],
          path: ({ model }) => `/play/${model}?colour=${colour}`,
          encode: ({ inputs }) => jsonMessage({ toy: writeRows(inputs, false) }),
          decode: (reply) => ({ outputs: read(reply).inputs }),
          failure: (reply) => failureOf(reply, [['broken']]),
          healthy: async (get) => (await get('/toybox')).status === 200,
        }),
        recognition: {
          turn: 5,
          routes: [/\/play\/(\w+)$/],
          recognise: async (probe) =>
            (await probe.get('/toybox')).status === 200 ? { product: 'Toy 1', models: 'unlisted' } : undefined,
        },
      }),
    ],
  };
  return { PROTOCOLS: [...(await original()).PROTOCOLS, toy] };
});

const startToy = () =>
  startServer((request) =>
    request.method === 'GET' ? {} : { body: { toy: request.json.toy.map(([a, b]) => a + b) } },
  );

test('its callers reach any backend, at the root and under mounts', async () => {
  const { backend } = await startV2(undefined, { metadata: DOUBLING_METADATA });
  const gateway = await startModel(backend, {}, { mounts: [{ path: '/old', protocol: 'toy', model: 'm' }] });
  for (const path of ['/play/m', '/toy/m/play/m', '/old/play/m']) {
    expect((await gateway.post(path, { toy: [[1, 2.5]] })).json).toEqual({ toy: [[2, 5]] });
  }
  expect((await gateway.post('/play/n', {})).json.broken).toContain('no model "n"');
  expect(await gateway.metric('tensorgate_requests_total', { protocol: 'toy', code: 200 })).toBe(3);
});

test('any caller reaches its servers, with keys of its own in the config', async () => {
  const toy = await startToy();
  const gateway = await startModel({ type: 'toy', url: toy.url, colour: 'blue' }, { batching: true });
  expect((await gateway.post('/v2/models/m/infer', rowsRequest([[1, 2]]))).json.outputs[0].data).toEqual([3]);
  expect(toy.posts()[0].path).toBe('/play/m?colour=blue');
  expect(JSON.stringify(configJsonSchema())).toContain('"colour"');
  const stray = { backends: { b: { type: 'v2', url: toy.url, colour: 'blue' } }, models: { m: { backend: 'b' } } };
  await expect(startGateway(stray)).rejects.toThrow('backends.b.colour: unknown key');
});

test('the console and the OpenAPI document offer it, with an example that works', async () => {
  const gateway = await startModel({ type: 'onnx', path: 'config/models/iris.onnx' });
  expect((await gateway.get('/ui/api/models/m')).json.protocols.at(-1)).toMatchObject({ name: 'toy', title: 'Toy' });
  const { post } = (await gateway.get('/openapi.json')).json.paths['/toy/m/play/m'];
  expect((await gateway.post('/toy/m/play/m', post.requestBody.content['application/json'].example)).status).toBe(200);
});

test('init recognises its servers', async () => {
  const { url } = await startToy();
  expect(await discover([`${url}/play/adder`])).toMatchObject({
    backends: [{ name: 'toy', settings: { type: 'toy', url } }],
    models: [{ name: 'adder', backend: 'toy' }],
  });
});
