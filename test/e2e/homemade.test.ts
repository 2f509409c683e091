import { describe, expect, it } from 'vitest';
import { startModel } from '../support/gateway.js';
import { startServer } from '../support/server.js';

// Servers as people write them: one route, no metadata, and replies that stretch their protocol.

async function start(type, answer, model = {}) {
  const server = await startServer((request) => (request.method === 'POST' ? { body: answer(request) } : undefined));
  return { server, gateway: await startModel({ type, url: server.url }, model) };
}

describe.each([false, true])('with batching %s', (batching) => {
  it('a V2 reply may give its version as a number', async () => {
    const { gateway } = await start('v2', ({ json }) => ({ model_version: 3, outputs: json.inputs }), { batching });
    expect((await gateway.post('/json/m', { x: [1, 2] })).json).toEqual({ x: [1, 2] });
  });

  it('Seldon names may be numbers, and a status is passed on', async () => {
    const message = { data: { names: [0, 1], ndarray: [[1, 2]] } };
    const reply = { ...message, meta: {}, status: { code: 200, status: 'SUCCESS' } };
    const { gateway, server } = await start('seldon', () => reply, { batching });
    expect((await gateway.post('/predict', message)).json).toEqual(reply);
    expect(server.posts()[0].json.data.names).toEqual([0, 1]);
    expect((await gateway.post('/json/m', { x: [1, 2] })).json).toEqual({ predictions: [1, 2] });
  });

  it('a container may put a version beside its predictions', async () => {
    const { gateway } = await start(
      'sagemaker',
      ({ json }) => ({ predictions: [7, 8].slice(0, (json.instances ?? json).length), version: 2 }),
      { batching },
    );
    const own = await gateway.post('/sagemaker/m/invocations', { instances: [[1], [2]] });
    expect(own.json).toEqual({ predictions: [7, 8], version: 2 });
    expect((await gateway.post('/json/m', [{ x: 1 }, { x: 2 }])).json).toEqual([
      { predictions: 7 },
      { predictions: 8 },
    ]);
  });

  it.each([
    ['/json/m', '{"data":[1,2]}'],
    ['/predictions/m', '{"":1,"a":2}'],
  ])("a handler gets an item's keys: %s %s", async (path, body) => {
    const { gateway, server } = await start('torchserve', () => [0], { batching });
    await gateway.post(path, body, { 'content-type': 'application/json' });
    expect(server.posts()[0].text).toBe(body);
  });
});

it('records that share no keys make no table, but still reach a server of their own protocol', async () => {
  const body = { dataframe_records: Array.from({ length: 800 }, (_, at) => ({ [`k${at}`]: 1 })) };
  const bridge = await start('kserve-v1', () => ({ predictions: [] }));
  const refusal = await bridge.gateway.post('/mlflow/m/invocations', body);
  expect(refusal).toMatchObject({
    status: 413,
    text: expect.stringContaining('800 rows would make a mostly empty table'),
  });
  const own = await start('mlflow', () => ({ predictions: [] }), { batching: true });
  await own.gateway.post('/mlflow/m/invocations', body);
  expect(own.server.posts()[0].json).toEqual(body);
});

it('a CSV of mostly missing cells is a 413, but still reaches a server of its own protocol', async () => {
  const send = ({ gateway }) => gateway.post('/mlflow/m/invocations', body, { 'content-type': 'text/csv' });
  const body = `a,b${','.repeat(1000)}\n${'1,2\n'.repeat(1000)}`;
  expect((await send(await start('kserve-v1', () => ({ predictions: [] })))).status).toBe(413);
  const own = await start('mlflow', () => ({ predictions: [] }), { batching: { maxRows: 1e6 } });
  expect((await send(own)).status).toBe(200);
  expect(own.server.posts()[0].bytes.length).toBe(body.length);
});

it.each([
  ['/mlflow/m/invocations', { dataframe_split: { columns: [0, 1], data: [[1, 2]] } }],
  ['/alibi-detect/m/', { data: { names: ['b', 'a'], ndarray: [[2, 1]] } }],
  ['/alibi-detect/m/', { data: { names: ['f0', 'f1'], ndarray: [[1, 2]] } }],
])("columns arrive in the model's order from %s %j", async (path, body) => {
  const inputs = [{ name: 'x', shape: [-1, 2], columns: ['a', 'b'] }];
  const { gateway, server } = await start('kserve-v1', () => ({ predictions: [0] }), { inputs });
  expect((await gateway.post(path, body)).status).toBe(200);
  expect(server.posts()[0].json).toEqual({ instances: [[1, 2]] });
});

it('a batch axis is suggested only where it would make the input fit', async () => {
  const { gateway } = await start('kserve-v1', () => ({}), { inputs: [{ name: 'x', shape: [-1, 2] }] });
  expect((await gateway.post('/mlflow/m/invocations', { instances: [1, 2] })).text).toContain('wrap it');
  const reply = await gateway.post('/mlflow/m/invocations', { instances: [1, 2, 3] });
  expect([reply.status, reply.text.includes('wrap it')]).toEqual([400, false]);
});
