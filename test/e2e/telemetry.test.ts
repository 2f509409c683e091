import { expect, test } from 'vitest';
import { startBatched } from '../support/batching.js';
import { startModel } from '../support/gateway.js';
import { startServer } from '../support/server.js';
import { DOUBLING_METADATA, doubling, rowsRequest, startV2 } from '../support/v2.js';

const INFER = '/v2/models/m/infer';
const ROW = rowsRequest([[1]]);
const parentOf = (digit) => `00-${digit.repeat(32)}-${digit.repeat(16)}-01`;

test('a request id is kept or made, and reaches the backend, the reply and the access log', async () => {
  const fake = await startV2();
  const gateway = await startModel(fake.backend, {}, { log: { access: true } });
  const replies = [];
  for (const id of ['mine', undefined, 'not an id'])
    replies.push(await gateway.post(INFER, ROW, id && { 'x-request-id': id }));
  const ids = replies.map(({ headers }) => headers['x-request-id']);
  expect(ids).toEqual(['mine', expect.stringMatching(/^[0-9a-f-]{36}$/), expect.stringMatching(/^[0-9a-f-]{36}$/)]);
  expect(fake.posts().map(({ headers }) => headers['x-request-id'])).toEqual(ids);
  expect(gateway.logs).toMatchObject(ids.map((requestId) => ({ requestId, model: 'm', protocol: 'v2', status: 200 })));
});

test('Server-Timing gives the queue, the backend and the total', async () => {
  const gateway = await startModel((await startV2()).backend, { batching: true });
  const { headers } = await gateway.post(INFER, ROW);
  expect(headers['server-timing']).toMatch(/^queue;dur=[\d.]+, backend;dur=[\d.]+, total;dur=[\d.]+$/);
});

test('requests are counted by model, protocol and status', async () => {
  const gateway = await startModel((await startV2()).backend, {}, { server: { maxBodySize: '1KiB' } });
  await gateway.post(INFER, ROW);
  await gateway.post('/v1/models/m:predict', {});
  await gateway.post('/mlflow/m/invocations', 'x'.repeat(2000));
  const lines = (await gateway.get('/metrics')).text
    .split('\n')
    .filter((line) => line.startsWith('tensorgate_requests_total'));
  expect(lines).toEqual([
    'tensorgate_requests_total{model="m",protocol="v2",code="200"} 1',
    'tensorgate_requests_total{model="m",protocol="tfserving",code="400"} 1',
    'tensorgate_requests_total{model="m",protocol="mlflow",code="413"} 1',
  ]);
  expect(await gateway.metric('tensorgate_request_duration_seconds_count', { model: 'm' })).toBe(3);
  expect(await gateway.metric('tensorgate_backend_duration_seconds_count', { model: 'm' })).toBe(1);
});

test('without tracing, a valid trace context passes through and an invalid one is dropped', async () => {
  const fake = await startV2();
  const gateway = await startModel(fake.backend);
  for (const traceparent of [parentOf('a'), parentOf('0')])
    await gateway.post(INFER, ROW, { traceparent, tracestate: 'k=v' });
  expect(fake.posts().map(({ headers }) => [headers.traceparent, headers.tracestate])).toEqual([
    [parentOf('a'), 'k=v'],
    [undefined, undefined],
  ]);
});

test("spans reach an OTLP receiver, and a batch's span links to its members'", async () => {
  const receiver = await startServer(() => ({ body: {} }));
  const config = { tracing: { endpoint: `${receiver.url}/v1/traces` } };
  const { together, infer, gateway, fake } = await startBatched(doubling, {
    metadata: DOUBLING_METADATA,
    rest: config,
  });
  await together(['a', 'b'].map((digit) => () => infer(ROW, { traceparent: parentOf(digit) })));
  await gateway.close();

  const spans = receiver.posts().flatMap(({ json }) => json.resourceSpans[0].scopeSpans[0].spans);
  const members = ['a', 'b'].map((digit) => spans.find(({ traceId }) => traceId === digit.repeat(32)));
  expect(members).toMatchObject(['a', 'b'].map((digit) => ({ name: 'infer m', parentSpanId: digit.repeat(16) })));
  const batch = spans.find(({ name }) => name === 'batch m');
  expect(batch.links).toMatchObject(members.map(({ traceId, spanId }) => ({ traceId, spanId })));
  expect(fake.posts().at(-1).headers.traceparent).toBe(`00-${batch.traceId}-${batch.spanId}-01`);
});
