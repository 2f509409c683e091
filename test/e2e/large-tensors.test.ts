import { gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { Collector } from '../../src/core/memory/intake.js';
import { startModel } from '../support/gateway.js';
import { startServer } from '../support/server.js';
import { DOUBLING_METADATA, v2Handler } from '../support/v2.js';

const LENGTH = 'inference-header-content-length';
const INFER = '/v2/models/m/infer';
const RAW = Buffer.from(Float32Array.from({ length: 100_001 }, (_, at) => at / 3).buffer);

function binaryMessage(key, name, raw, rest = {}) {
  const tensor = { name, datatype: 'FP32', shape: [1, raw.length / 4], parameters: { binary_data_size: raw.length } };
  const json = Buffer.from(JSON.stringify({ [key]: [tensor], ...rest }));
  return { headers: { [LENGTH]: String(json.length) }, body: Buffer.concat([json, raw]) };
}

async function startEcho() {
  const others = v2Handler(undefined, {
    metadata: DOUBLING_METADATA,
    server: { name: 'triton', extensions: ['binary_tensor_data'] },
  });
  const fake = await startServer((request) =>
    request.method === 'GET'
      ? others(request)
      : binaryMessage('outputs', 'y', request.bytes.subarray(Number(request.headers[LENGTH]))),
  );
  return { fake, gateway: await startModel({ type: 'v2', url: fake.url }, { batching: true }) };
}

const { headers, body } = binaryMessage('inputs', 'x', RAW, { parameters: { binary_data_output: true } });

test('a tensor that is sent in parts arrives whole, with a Content-Length, in both directions', async () => {
  const { fake, gateway } = await startEcho();
  const reply = await gateway.post(INFER, body, headers);
  expect(reply.bytes.subarray(Number(reply.headers[LENGTH])).equals(RAW)).toBe(true);
  expect(Number(reply.headers['content-length'])).toBe(reply.bytes.length);
  const [sent] = fake.posts();
  expect(Number(sent.headers['content-length'])).toBe(sent.bytes.length);
});

test('and so it does when compressed, or fetched with no socket', async () => {
  const { gateway } = await startEcho();
  const zipped = await gateway.post(INFER, body, { ...headers, 'accept-encoding': 'gzip' });
  expect(gunzipSync(zipped.bytes).subarray(Number(zipped.headers[LENGTH])).equals(RAW)).toBe(true);
  const fetched = await gateway.server.app.request(INFER, { method: 'POST', headers, body });
  expect(Buffer.from(await fetched.arrayBuffer(), Number(fetched.headers.get(LENGTH))).equals(RAW)).toBe(true);
});

test.each([1, 2, 3, 7, 8])('a tensor behind a header of %i bytes is aligned once its chunks are joined', (size) => {
  const chunks = [Buffer.alloc(size, 1), RAW.subarray(0, 4000), RAW.subarray(4000, 8000)];
  const collector = new Collector({ maxBytes: Infinity }, size + 8000);
  for (const chunk of chunks) collector.add(chunk);
  const joined = collector.finish();
  expect(joined.equals(Buffer.concat(chunks))).toBe(true);
  expect((joined.byteOffset + size) % 8).toBe(0);
});
