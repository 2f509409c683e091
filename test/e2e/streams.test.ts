import { once } from 'node:events';
import { createServer } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { Agent, request } from 'undici';
import { expect, onTestFinished, test, vi } from 'vitest';
import { startGateway, startModel } from '../support/gateway.js';

const EVENTS = { 'content-type': 'text/event-stream' };
const CHAT = { model: 'm', stream: true, messages: [{ role: 'user', content: 'a "model": "x"' }] };

/** A server whose replies the test writes by hand. */
async function startStreamer(headers = EVENTS) {
  const calls = [];
  const server = createServer(async (incoming, outgoing) => {
    if (incoming.method === 'GET') return outgoing.writeHead(/ready|ping/.test(incoming.url) ? 200 : 404).end();
    calls.push({ path: incoming.url, body: (await buffer(incoming)).toString(), outgoing });
    outgoing.writeHead(200, headers).flushHeaders();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return { url: `http://127.0.0.1:${server.address().port}`, calls };
}

/** The global one may be Node's own, which takes a reply that breaks off on a closing connection for a whole one. */
const dispatcher = new Agent();

async function open(gateway, path = '/v1/chat/completions', json = CHAT) {
  const { statusCode, headers, body } = await request(gateway.url + path, {
    method: 'POST',
    body: JSON.stringify(json),
    headers: { 'content-type': 'application/json', 'accept-encoding': 'gzip' },
    reset: true,
    dispatcher,
  });
  const pieces = body[Symbol.asyncIterator]();
  return { status: statusCode, headers, body, next: async () => (await pieces.next()).value?.toString() };
}

const counted = (gateway, code) =>
  vi.waitFor(async () => expect(await gateway.metric('tensorgate_requests_total', { code })).toBe(1));

test.each([
  ['openai', '/v1/chat/completions', '/chat/completions', EVENTS],
  ['openai', '/v1/completions', '/completions', EVENTS],
  ['v2', '/v2/models/m/generate_stream', '/v2/models/theirs/generate_stream', EVENTS],
  ['torchserve', '/predictions/m', '/predictions/theirs', { ts_stream_next: 'true' }],
])('%s: each piece of %s arrives before the next is written', async (type, path, upstreamPath, headers) => {
  const { url, calls } = await startStreamer(headers);
  const gateway = await startModel({ type, url }, { upstreamModel: 'theirs', batching: true });
  const stream = await open(gateway, path);
  expect(stream.headers).toMatchObject(headers);
  expect(calls).toMatchObject([
    { path: upstreamPath, body: JSON.stringify({ ...CHAT, model: type === 'openai' ? 'theirs' : 'm' }) },
  ]);
  for (const piece of ['data: {"a":1}\n\n', 'data: [DONE]\n\n']) {
    calls[0].outgoing.write(piece);
    expect(await stream.next()).toBe(piece);
  }
  expect(await gateway.metric('tensorgate_requests_in_flight')).toBe(1);
  calls[0].outgoing.end();
  expect(await stream.next()).toBeUndefined();
  await counted(gateway, 200);
  expect(await gateway.metric('tensorgate_requests_in_flight')).toBe(0);
});

test('a stream holds its place in the queue, and stops at the backend when its caller leaves', async () => {
  const { url, calls } = await startStreamer();
  const gateway = await startModel({ type: 'openai', url }, { maxQueue: 1 });
  const stream = await open(gateway, undefined, { ...CHAT, image: 'x'.repeat(5_000_000) });
  expect((await gateway.post('/v1/chat/completions', CHAT)).status).toBe(503);
  stream.body.on('error', () => undefined).destroy();
  await once(calls[0].outgoing, 'close');
  await counted(gateway, 499);
  expect(await gateway.metric('tensorgate_memory_used_bytes')).toBe(0);
});

test('a caller that does not read holds the backend back, and then loses nothing', async () => {
  const { url, calls } = await startStreamer();
  const stream = await open(await startModel({ type: 'openai', url }));
  const [{ outgoing }] = calls;
  const piece = Buffer.alloc(2 ** 16, 'x');
  let written = 0;
  for (let flows = true; flows && written < 2 ** 28; written += piece.length) {
    flows = outgoing.write(piece) || (await Promise.race([once(outgoing, 'drain'), sleep(500)]));
  }
  expect(written).toBeLessThan(2 ** 26);
  outgoing.end();
  let read = 0;
  for (let text = await stream.next(); text; text = await stream.next()) read += text.length;
  expect(read).toBe(written);
});

test('the timeout is on the gaps, and a stream that breaks off never looks whole', async () => {
  const { url, calls } = await startStreamer();
  const gateway = await startModel({ type: 'openai', url }, { timeout: '1s' });
  const slow = await open(gateway);
  for (let count = 0; count < 8; count++) {
    await sleep(200);
    calls[0].outgoing.write('x');
    expect(await slow.next()).toBe('x');
  }
  await expect(slow.next()).rejects.toThrow();
  await counted(gateway, 504);

  const broken = await open(gateway);
  calls[1].outgoing.destroy();
  await expect(broken.next()).rejects.toThrow();
  await counted(gateway, 502);
});

test('a stream finishes across a reload and in a drain', async () => {
  const { url, calls } = await startStreamer();
  const gateway = await startModel({ type: 'openai', url });
  const stream = await open(gateway);
  await gateway.reload({ backends: { b: { type: 'openai', url, maxRows: 1 } }, models: { m: { backend: 'b' } } });
  const closing = gateway.server.close();
  await sleep(200);
  calls[0].outgoing.end('last');
  expect([await stream.next(), await stream.next()]).toEqual(['last', undefined]);
  await closing;
});

test('nothing is translated, shadowed or kept', async () => {
  const [first, second] = [await startStreamer(), await startStreamer()];
  const gateway = await startGateway({
    backends: { a: { type: 'openai', url: first.url }, b: { type: 'v2', url: second.url } },
    models: { m: { backend: 'a', cache: true, shadow: { model: 'other' } }, other: { backend: 'b' } },
  });
  for (const at of [0, 1]) {
    const stream = await open(gateway);
    first.calls[at].outgoing.end(`answer ${at}`);
    expect(await stream.next()).toBe(`answer ${at}`);
  }
  expect(await gateway.post('/v1/chat/completions', { model: 'other' })).toMatchObject({
    status: 501,
    json: { error: { message: expect.stringContaining('needs a backend of type openai') } },
  });
  expect(await gateway.metric('tensorgate_shadow_comparisons_total')).toBe(0);
});
