import { Metadata } from '@grpc/grpc-js';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { startModel } from '../support/gateway.js';
import {
  eventually,
  failing,
  inferReply,
  inferRequest,
  predictRequest,
  SIGNATURE_DEF_MAP,
  startGrpcModel,
  startTfGrpc,
  startV2Grpc,
  status,
} from '../support/grpc.js';
import { startServer } from '../support/server.js';
import { DOUBLING_METADATA, doubling, rowsRequest, startV2, tensor } from '../support/v2.js';

const X = tensor('x', 'FP32', [1, 2], [1, 2]);
const stall = () => new Promise(() => undefined);
const infer = (gateway, rest = {}, headers = {}) =>
  gateway.post('/v2/models/m/infer', rowsRequest([[1, 2]], rest), headers);

describe.each([
  ['v2-grpc', startV2Grpc],
  ['tfserving-grpc', startTfGrpc],
])('a %s backend', (_, start) => {
  test('has its statuses mapped, for REST and for gRPC callers', async () => {
    let sent = '';
    const gateway = await startGrpcModel((await start(() => Promise.reject(failing(status[sent], 'why')))).backend);
    for (const [name, http, grpc = name] of [
      ['INVALID_ARGUMENT', 400],
      ['FAILED_PRECONDITION', 400, 'INVALID_ARGUMENT'],
      ['OUT_OF_RANGE', 400, 'INVALID_ARGUMENT'],
      ['NOT_FOUND', 404],
      ['UNIMPLEMENTED', 501],
      ['INTERNAL', 502],
      ['UNKNOWN', 502, 'INTERNAL'],
      ['RESOURCE_EXHAUSTED', 503, 'UNAVAILABLE'],
      ['UNAVAILABLE', 503],
      ['DEADLINE_EXCEEDED', 504],
    ]) {
      sent = name;
      const rest = await infer(gateway);
      const { code } = await gateway.grpc.call('ModelInfer', inferRequest([X]));
      expect([name, rest.status, rest.json.error, status[code]]).toEqual([name, http, 'the backend says: why', grpc]);
    }
  });

  test("is told the caller's deadline, and the call is counted as a 504", async () => {
    const fake = await start(stall);
    const gateway = await startGrpcModel(fake.backend, { timeout: '50s' });
    await gateway.get('/v2/models/m');
    const due = Date.now() + 1500;
    const { code } = await gateway.grpc.call('Predict', predictRequest([X]), { timeoutMs: 1500 });
    expect(code).toBe(status.DEADLINE_EXCEEDED);
    expect(Math.abs(fake.inferences()[0].call.getDeadline() - due)).toBeLessThan(1500);
    await eventually(() => fake.inferences()[0].abandoned).toBe(true);
    await eventually(() => gateway.metric('tensorgate_requests_total', { code: 504 })).toBe(1);
  });

  test('has its call cancelled when the caller cancels', async () => {
    const fake = await start(stall);
    const gateway = await startGrpcModel(fake.backend);
    const call = gateway.grpc.call('ModelInfer', inferRequest([X]));
    await eventually(() => fake.inferences().length).toBe(1);
    call.cancel();
    await eventually(() => fake.inferences()[0].abandoned).toBe(true);
    await eventually(() => gateway.metric('tensorgate_requests_total', { code: 499 })).toBe(1);
  });

  test('is unreachable while it is down, without its address in the error, and is used again once back', async () => {
    const fake = await start(doubling);
    const gateway = await startGrpcModel({ ...fake.backend, healthInterval: '50ms' });
    expect((await infer(gateway)).status).toBe(200);
    fake.close();
    const { code, details } = await gateway.grpc.call('ModelInfer', inferRequest([X]));
    // A health check may find it gone before the call does.
    expect([code, details]).toEqual([status.UNAVAILABLE, expect.stringMatching(/could not be reached|no replica/)]);
    expect(details).not.toContain('127.0.0.1');
    expect((await gateway.get('/v2/models/m/ready')).status).toBe(503);
    await eventually(() => gateway.logs.some(({ msg }) => msg === 'replica is ejected')).toBe(true);
    await start(doubling, { port: fake.port });
    await eventually(() => gateway.logs.some(({ msg }) => msg === 'replica is back')).toBe(true);
    expect((await infer(gateway)).status).toBe(200);
  });
});

test('cancellation reaches a REST backend', async () => {
  const fake = await startV2(stall);
  const call = (await startGrpcModel(fake.backend)).grpc.call('ModelInfer', inferRequest([X]));
  await eventually(() => fake.posts().length).toBe(1);
  call.cancel();
  await eventually(() => fake.posts()[0].socket.destroyed).toBe(true);
});

test.each([
  ['before', false],
  ['after', true],
])("a connection lost %s the reply's headers is a 502, and is retried on another replica", async (_, sendsHeaders) => {
  let dying = 1;
  const fakes = [];
  const start = (at) =>
    startV2Grpc((request, call) => {
      if (dying-- <= 0) return doubling(request);
      if (sendsHeaders) call.sendMetadata(new Metadata());
      // A ping is answered only once the headers before it have been read.
      call.call.stream.session.ping(fakes[at].close);
      return stall();
    });
  fakes.push(await start(0), await start(1), await start(2));
  const alone = await infer(await startModel(fakes[0].backend));
  expect([alone.status, alone.json.error]).toEqual([502, expect.not.stringContaining('the backend says')]);

  dying = 1;
  const gateway = await startModel({ type: 'v2-grpc', url: [fakes[1].url, fakes[2].url] });
  expect((await infer(gateway)).status).toBe(200);
  expect(await gateway.metric('tensorgate_retries_total')).toBe(1);
});

test("the server's own UNAVAILABLE stays its own after it has sent headers", async () => {
  const fake = await startV2Grpc((_, call) => {
    call.sendMetadata(new Metadata());
    throw failing(status.UNAVAILABLE, 'queue full');
  });
  const { status: http, json } = await infer(await startModel(fake.backend));
  expect([http, json.error]).toEqual([503, 'the backend says: queue full']);
});

test('a port that speaks no gRPC is a 502', async () => {
  const server = await startServer(() => ({ body: 'hello' }));
  const { status: http, json } = await infer(await startModel({ type: 'v2-grpc', url: server.url }));
  expect([http, json.error]).toEqual([502, expect.stringContaining('could not be reached')]);
});

test('stack traces are left out of an error', async () => {
  const trace = 'Traceback (most recent call last):\n  File "/srv/model.py", line 3\nValueError: odd';
  const fake = await startV2Grpc(() => Promise.reject(failing(status.UNKNOWN, trace)));
  expect((await infer(await startModel(fake.backend))).json.error).toBe('the backend says: ValueError: odd');
});

test("size limits: the backend's own is a 413, and maxReplySize a 502", async () => {
  const small = await startV2Grpc(doubling, { options: { 'grpc.max_receive_message_length': 20 } });
  expect((await infer(await startModel(small.backend))).status).toBe(413);
  const wordy = await startV2Grpc(() => ({ outputs: [tensor('y', 'FP32', [300], Array(300).fill(0))] }));
  const { status: http, json } = await infer(await startModel({ ...wordy.backend, maxReplySize: '1KiB' }));
  expect([http, json.error]).toEqual([502, expect.stringContaining('larger than maxReplySize')]);
});

test.each([
  ['bytes that are no message', Buffer.from([0x0a, 0x7f])],
  ['a shape that disagrees with its data', inferReply([{ ...X, shape: [3] }])],
  ['too few raw contents', { ...inferReply([X, { ...X, name: 'z' }]), raw_output_contents: [Buffer.alloc(8)] }],
])('a reply with %s is a 502', async (_, reply) => {
  const fake = await startV2Grpc(doubling, { handlers: { ModelInfer: () => reply } });
  const { status: http, json } = await infer(await startModel(fake.backend));
  expect([http, json.error]).toEqual([502, expect.stringContaining("the backend's reply is invalid")]);
});

test('only the listed headers cross, in either direction', async () => {
  const fake = await startV2Grpc((request, call) => {
    const metadata = new Metadata();
    for (const name of ['x-listed', 'x-private']) metadata.set(name, 'v');
    call.sendMetadata(metadata);
    return doubling(request);
  });
  const gateway = await startGrpcModel({
    ...fake.backend,
    headers: { 'x-secret': 's', host: 'models.test' },
    forwardHeaders: ['x-tenant'],
    replyHeaders: ['x-listed'],
  });
  const sent = { 'x-tenant': 't', 'x-other': 'o', 'x-request-id': 'r' };
  const { headers } = await gateway.grpc.call('ModelInfer', inferRequest([X]), { headers: sent });
  expect([headers['x-listed'], headers['x-private']]).toEqual(['v', undefined]);
  const [{ headers: seen, call }] = fake.inferences();
  expect([seen['x-tenant'], seen['x-other'], seen['x-request-id']]).toEqual(['t', undefined, 'r']);
  expect(call.getHost()).toBe('models.test');
  expect(new Set(fake.calls.map((each) => each.headers['x-secret']))).toEqual(new Set(['s']));
  expect((await infer(gateway, {}, { 'x-tenant': 'é' })).json.error).toContain('gRPC cannot carry');
});

test("refused credentials are the gateway's fault unless they were the caller's", async () => {
  const fake = await startV2Grpc(() => Promise.reject(failing(status.UNAUTHENTICATED)));
  const gateway = await startModel({ ...fake.backend, forwardHeaders: ['authorization'] });
  expect((await infer(gateway)).status).toBe(502);
  expect((await infer(gateway, {}, { authorization: 'Bearer mine' })).status).toBe(401);
});

test('an http:// URL works, and a proxy in the environment is not used', async () => {
  const [fake, proxy] = await Promise.all([startV2Grpc(doubling), startServer(() => undefined)]);
  onTestFinished(() => void vi.unstubAllEnvs());
  vi.stubEnv('grpc_proxy', proxy.url).stubEnv('no_grpc_proxy', 'none.test');
  expect((await infer(await startModel({ type: 'v2-grpc', url: `http://127.0.0.1:${fake.port}` }))).status).toBe(200);
});

describe('Open Inference servers differ', () => {
  test.each([
    ['mlserver', Buffer.from('\x1a\x02pd')],
    ['other', Buffer.from('pd')],
  ])("field 6 of %s's metadata marks a table", async (name, content_type) => {
    const inputs = [{ name: 'age', datatype: 'INT64', shape: [-1] }];
    const metadata = { inputs, properties: { content_type, other: Buffer.from([0x10, 0xff, 0x01]) } };
    const fake = await startV2Grpc(({ inputs: outputs }) => ({ outputs }), { server: { name }, metadata });
    expect((await (await startModel(fake.backend)).post('/json/m', { age: 3 })).json).toEqual({ age: 3 });
    expect(fake.inferences()[0].request.parameters).toEqual({ content_type: { string_param: 'pd' } });
  });

  test("MLServer's raw replies have empty contents as well", async () => {
    const fake = await startV2Grpc(() => ({ outputs: [{ ...X, contents: {} }], parameters: { dropped: {} } }));
    const { json } = await infer(await startModel(fake.backend));
    expect([json.outputs, json.parameters]).toEqual([[X], undefined]);
  });

  test.each([
    ['triton', 0.5, 200],
    ['mlserver', 0.5, 501],
    ['mlserver', 5, 200],
    ['triton', [1], 501],
  ])('%s given the parameter value %j answers %i', async (name, scale, expected) => {
    const fake = await startV2Grpc(doubling, { server: { name } });
    const { status: http, text } = await infer(await startModel(fake.backend), { parameters: { scale } });
    expect([http, text.includes('scale')]).toEqual([expected, expected === 501]);
  });

  test("Triton's max_batch_size cuts a request up", async () => {
    const fake = await startV2Grpc(doubling, { metadata: DOUBLING_METADATA, config: { max_batch_size: 2 } });
    const { json } = await (await startModel(fake.backend)).post('/v2/models/m/infer', rowsRequest([[1], [2], [3]]));
    expect(json.outputs[0].data).toEqual([2, 4, 6]);
    expect(
      fake
        .inferences()
        .map(({ request }) => request.inputs[0].shape[0])
        .sort(),
    ).toEqual(['1', '2']);
  });
});

describe('TF Serving', () => {
  test('an input with a default may be left out', async () => {
    const info = { dtype: 'DT_FLOAT', tensor_shape: { unknown_rank: true } };
    const serving_default = { inputs: { x: info, scale: info }, defaults: { scale: {} } };
    const value = SIGNATURE_DEF_MAP.serialize({ signature_def: { serving_default } });
    const handlers = { GetModelMetadata: () => ({ metadata: { signature_def: { value } } }) };
    const fake = await startTfGrpc(doubling, { handlers });
    expect((await infer(await startModel(fake.backend))).json.outputs[0].data).toEqual([2, 4]);
  });

  test('a version that is no number does not exist', async () => {
    const gateway = await startModel((await startTfGrpc(doubling)).backend);
    expect((await gateway.post('/v2/models/m/versions/v2/infer', rowsRequest([[1]]))).status).toBe(404);
    expect((await gateway.get('/v2/models/m/versions/v2/ready')).status).not.toBe(200);
  });

  test("a reply's short value list is held to maxReplySize", async () => {
    const y = { dtype: 'DT_FLOAT', tensor_shape: { dim: [{ size: 2 ** 40 }] }, float_val: [1] };
    const fake = await startTfGrpc(doubling, { handlers: { Predict: () => ({ outputs: { y } }) } });
    expect((await infer(await startModel(fake.backend))).status).toBe(502);
  });
});
