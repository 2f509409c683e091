import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { startModel } from '../support/gateway.js';
import { rowsRequest, startV2 } from '../support/v2.js';
import { openSocket, post, postHead } from './held.js';
import { until } from './processes.js';

const INFER = '/v2/models/m/infer';
const ROW = JSON.stringify(rowsRequest([[1]]));
const start = async (server) => startModel((await startV2()).backend, {}, { server });

test.for([
  ['headersTimeout', `POST ${INFER} HTTP/1.1\r\nx-slow: `],
  ['bodyTimeout', postHead(INFER, 'content-length: 100000')],
])('a request that trickles in past %s gets a 408', async ([limit, opening]) => {
  const gateway = await start({ headersTimeout: '1h', bodyTimeout: '1h', [limit]: '200ms' });
  const { socket, closed } = await openSocket(gateway.port);
  socket.write(opening);
  const trickle = setInterval(() => socket.write('1'), 30);
  expect(await closed.finally(() => clearInterval(trickle))).toMatch(/^HTTP\/1.1 408/);
});

test('a reply that is not read within bodyTimeout is dropped', async () => {
  const size = 32 * 2 ** 20;
  const server = await startV2(() => ({ body: 'x'.repeat(size) }));
  const gateway = await startModel(server.backend, {}, { server: { bodyTimeout: '1s', drainTimeout: '1h' } });
  const { socket, closed } = await openSocket(gateway.port);
  socket.pause().write(post(INFER, ROW));
  await until(() => server.posts().length === 1);
  // This ends only once every connection has.
  await gateway.server.close();
  socket.resume();
  expect((await closed).length).toBeLessThan(size);
});

const bomb = gzipSync(Buffer.alloc(8 * 2 ** 20, ' '));

test.for([
  ['by its length', postHead(INFER, 'content-length: 1000000000')],
  ['in chunks', postHead(INFER, 'transfer-encoding: chunked') + `4000\r\n${' '.repeat(0x4000)}\r\n`.repeat(5)],
  [
    'once inflated',
    postHead(INFER, `content-encoding: gzip\r\ncontent-length: ${bomb.length}`) + bomb.toString('latin1'),
  ],
])('a body that is over the limit %s gets a 413 before it is held whole', async ([, sent]) => {
  const gateway = await start({ maxBodySize: '64KiB' });
  const { socket, received } = await openSocket(gateway.port);
  socket.write(sent, 'latin1');
  await until(() => received().includes('server.maxBodySize'));
  expect(received()).toMatch(/^HTTP\/1.1 413/);
  expect((await gateway.post(INFER, ROW.padEnd(64 * 1024))).status).toBe(200);
});

test.for([
  ['with a length', { 'content-length': 5000 }],
  ['in chunks', {}],
])('a backend reply over maxReplySize is a 502, %s', async ([, headers]) => {
  const server = await startV2(() => ({ headers, body: ' '.repeat(5000) }));
  const gateway = await startModel({ ...server.backend, maxReplySize: 4096, maxConnections: 1 });
  for (let call = 0; call < 2; call++) {
    expect(await gateway.post(INFER, ROW)).toMatchObject({
      status: 502,
      text: expect.stringContaining('maxReplySize'),
    });
  }
});

test("a client's socket is served after idling past Node's own limit", async () => {
  const gateway = await start({ headersTimeout: '2s' });
  const { socket, received } = await openSocket(gateway.port);
  const answers = () => received().match(/HTTP\/1.1 200/g)?.length;
  socket.write(post(INFER, ROW));
  await until(() => answers() === 1);
  expect(received()).toContain('timeout=620');
  await sleep(6_200);
  socket.write(post(INFER, ROW));
  await until(() => answers() === 2);
});

test('a thousand invented model names get 404s and add no metric series', async () => {
  const gateway = await start({});
  const series = async () => (await gateway.get('/metrics')).text.replace(/ \S+$/gm, '');
  const before = await series();
  const paths = ['/v2/models/NAME/infer', '/v1/models/NAME:predict', '/predictions/NAME', '/json/NAME'];
  for (let wave = 0; wave < 50; wave++) {
    const calls = Array.from({ length: 20 }, (_, at) =>
      gateway.post(paths[at % 4].replace('NAME', `x${wave}-${at}`), ROW),
    );
    expect(new Set((await Promise.all(calls)).map(({ status }) => status))).toEqual(new Set([404]));
  }
  expect(await series()).toBe(before);
  expect(await gateway.metric('tensorgate_unrouted_requests_total', { code: 404 })).toBe(1000);
});
