import { beforeAll, expect, test } from 'vitest';
import { startModel } from '../support/gateway.js';
import { startServer } from '../support/server.js';
import { v2Handler } from '../support/v2.js';
import { runClient } from './clients.js';
import { type DjlArray, djlDecode, djlEncode, environment } from './peers/index.js';

// A first run installs these, for which a test's own time limit is too short.
beforeAll(() => Promise.all([environment('clients'), djlEncode([])]));

/** An echo over V2's JSON, so that the gateway has to read every value and write it again. */
async function startEcho() {
  const describe = v2Handler();
  const server = await startServer((request) =>
    request.method === 'POST' ? { body: request.text.replace('"inputs"', '"outputs"') } : describe(request),
  );
  return { server, gateway: await startModel({ type: 'v2', url: server.url }) };
}

test('numpy reads back what it wrote: every dtype, version, order and container', async () => {
  const { gateway } = await startEcho();
  const report = await runClient('clients', 'numpy_echo.py', { url: `${gateway.url}/djl/m/invocations` });
  expect(Object.keys(report)).toHaveLength(20);
  expect(Object.entries(report).filter(([, verdict]) => verdict !== 'equal')).toEqual([]);
});

const ARRAYS: DjlArray[] = [
  { name: 'flags', dtype: 'BOOLEAN', shape: [2], values: ['1', '0'] },
  { name: 'i8', dtype: 'INT8', shape: [2], values: ['-128', '127'] },
  { name: 'u8', dtype: 'UINT8', shape: [2], values: ['0', '255'] },
  { name: 'i32', dtype: 'INT32', shape: [2, 1], values: ['-2147483648', '7'] },
  { name: 'i64', dtype: 'INT64', shape: [2], values: ['9007199254740993', '-1'] },
  { name: 'f16', dtype: 'FLOAT16', shape: [2], values: ['1.5', '-2.0'] },
  { name: 'f32', dtype: 'FLOAT32', shape: [2, 2], values: ['0.1', 'NaN', '3.0', '-Infinity'] },
  { name: 'f64', dtype: 'FLOAT64', shape: [2, 1, 1], values: ['0.1', '1.0E300'] },
];

test.each([
  ['ND_LIST', 'tensor/ndlist'],
  ['NPZ', 'tensor/npz'],
] as const)("DJL's NDList reads back its own %s, as an ndlist and as an npz", async (format, type) => {
  const { gateway, server } = await startEcho();
  const body = await djlEncode(ARRAYS, format);
  for (const accept of ['tensor/ndlist', 'tensor/npz']) {
    const reply = await gateway.post('/predictions/m', body, { 'content-type': type, accept });
    expect(reply.headers['content-type'], reply.text).toBe(accept);
    expect(await djlDecode(reply.bytes)).toEqual(ARRAYS);
  }
  expect(server.posts()[0].text).toContain('"datatype":"INT64","shape":[2],"data":[9007199254740993,-1]');
});
