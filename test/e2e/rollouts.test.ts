import { describe, expect, test, vi } from 'vitest';
import { startGateway } from '../support/gateway.js';
import { startServer } from '../support/server.js';
import { doubling, rowsRequest, startV2, tensor } from '../support/v2.js';

const constant = (value) => () => ({ outputs: [tensor('y', 'FP32', [1], [value])] });
const never = () => new Promise(() => {});
const SEQUENCE = rowsRequest([[1]], { parameters: { sequence_id: 'talk' } });

/** Models `a` and `b` on a backend each. */
async function startPair(first, second, models, options = {}) {
  const [a, b] = [await startV2(first), await startV2(second)];
  const gateway = await startGateway(
    {
      backends: { a: a.backend, b: b.backend },
      models: { ...models, a: { backend: 'a', ...models.a }, b: { backend: 'b', ...models.b } },
    },
    options,
  );
  const infer = (model, body = rowsRequest([[1]]), headers = {}) =>
    gateway.post(`/v2/models/${model}/infer`, body, headers);
  return { a, b, gateway, infer };
}

describe('split', () => {
  test('shares calls by weight, and names the model that answered', async () => {
    let draws = 0;
    const random = () => (draws++ + 0.5) / 20;
    const { infer } = await startPair(constant(1), constant(2), { both: { split: { a: 90, b: 10 } } }, { random });
    const answers = [];
    for (let call = 0; call < 20; call++) {
      const { headers, json } = await infer('both');
      answers.push(`${headers['x-tensorgate-model']} ${json.outputs[0].data}`);
    }
    expect(answers).toEqual([...Array(18).fill('a 1'), 'b 2', 'b 2']);
  });

  test('keeps a sticky header, and a sequence, on one side', async () => {
    const { infer } = await startPair(constant(1), constant(2), {
      both: { split: { a: 1, b: 1 }, stickyHeader: 'X-User' },
    });
    const sideOf = async (...call) => (await infer('both', ...call)).headers['x-tensorgate-model'];
    const users = Array.from({ length: 24 }, (_, user) => ({ 'x-user': `user ${user}` }));
    const sides = () => Promise.all(users.map((headers) => sideOf(undefined, headers)));
    const first = await sides();
    expect(await sides()).toEqual(first);
    expect(new Set(first)).toEqual(new Set(['a', 'b']));
    expect(new Set(await Promise.all(users.map(() => sideOf(SEQUENCE)))).size).toBe(1);
  });
});

describe('fallback', () => {
  const failing = (status) => () => ({ status, body: { error: 'no' } });

  test.each([
    ['fails', failing(500), {}],
    ['is overloaded', failing(503), {}],
    ['runs out of time', never, { timeout: '200ms' }],
  ])('answers when the model %s', async (_, model, settings) => {
    const { infer, gateway } = await startPair(model, constant(2), { a: { fallback: 'b', ...settings } });
    const { status, headers, json } = await infer('a');
    expect([status, headers['x-tensorgate-model'], json.outputs[0].data]).toEqual([200, 'b', [2]]);
    expect(await gateway.metric('tensorgate_fallbacks_total', { model: 'a', fallback: 'b' })).toBe(1);
  });

  test('answers when the backend is down', async () => {
    const { infer, a, gateway } = await startPair(constant(1), constant(2), { a: { fallback: 'b' } });
    await a.close();
    expect((await infer('a')).json.outputs[0].data).toEqual([2]);
    expect((await gateway.get('/v2/models/a/ready')).status).toBe(200);
  });

  test.each([400, 404, 501])('stays out of a %i', async (status) => {
    const { infer, b } = await startPair(failing(status), constant(2), { a: { fallback: 'b' } });
    expect((await infer('a')).status).toBe(status);
    expect(b.posts()).toEqual([]);
  });

  test('never takes a stateful call', async () => {
    const { infer, b } = await startPair(failing(503), constant(2), { a: { fallback: 'b' } });
    expect((await infer('a', SEQUENCE)).status).toBe(503);
    expect(b.posts()).toEqual([]);
  });
});

describe('shadow', () => {
  const results = async (gateway) => {
    const count = (result) => gateway.metric('tensorgate_shadow_comparisons_total', { result });
    return { agree: await count('agree'), disagree: await count('disagree'), error: await count('error') };
  };

  test('compares a relayed answer with one from another protocol, within the tolerance', async () => {
    const mlflow = await startServer(({ json }) => ({ body: { predictions: json.inputs.map(([x]) => 2 * x) } }));
    const close = ({ inputs: [x] }) => {
      if (x.data[0] === 3) throw new Error('no');
      return { outputs: [tensor('y', 'FP64', [1, 1], [2 * x.data[0] + (x.data[0] === 1 ? 1e-4 : 0.1)])] };
    };
    const gateway = await startGateway({
      backends: { old: { type: 'mlflow', url: mlflow.url }, next: (await startV2(close)).backend },
      models: { old: { backend: 'old', shadow: { model: 'next', tolerance: 1e-3 } }, next: { backend: 'next' } },
    });
    for (const x of [1, 2, 3]) {
      expect((await gateway.post('/mlflow/old/invocations', { inputs: [[x]] })).json).toEqual({ predictions: [2 * x] });
    }
    await vi.waitFor(async () => expect(await results(gateway)).toEqual({ agree: 1, disagree: 1, error: 1 }), 20_000);
  });

  test('that hangs does not hold up the caller', async () => {
    const { infer, b } = await startPair(doubling, never, { a: { shadow: { model: 'b' } } });
    expect((await infer('a')).json.outputs[0].data).toEqual([2]);
    await vi.waitUntil(() => b.posts().length === 1, 20_000);
    await b.close();
  });

  test('copies only its sample, and no stateful call', async () => {
    const draws = [0.1, 0.9, 0.1];
    const models = { a: { shadow: { model: 'b', sample: 0.5 } } };
    const { infer, b, gateway } = await startPair(doubling, doubling, models, { random: () => draws.shift() });
    for (const body of [SEQUENCE, rowsRequest([[2]]), rowsRequest([[3]])]) await infer('a', body);
    await vi.waitFor(async () => expect((await results(gateway)).agree).toBe(1), 20_000);
    expect(b.posts().map(({ json }) => json.inputs[0].data)).toEqual([[3]]);
  });
});
