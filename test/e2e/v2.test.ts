import { deflateSync, gunzipSync, gzipSync, inflateSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { startGateway, startModel } from '../support/gateway.js';
import { expectRecordedAnswer, meaningOf, messageOf, recorded, resend, startReplay } from '../support/recorded.js';
import { startServer } from '../support/server.js';
import { DOUBLING_METADATA, doubling, rowsRequest, startV2, tensor, v2Handler } from '../support/v2.js';

const ROWS = [
  [5.1, 3.5, 1.4, 0.2],
  [6.7, 3.1, 5.6, 2.4],
];
const X = tensor('X', 'FP32', [2, 4], ROWS.flat());
const FOREST = '/v2/models/forest/infer';
const INFER = '/v2/models/m/infer';
const LENGTH = 'inference-header-content-length';
const MODELS = ['forest', 'double', 'text', 'total', 'types', 'echo', 'table', 'mlflow-forest', 'mlflow-table'];

/** A gateway in front of a replay of one real server. `answer` is as in `startReplay`. */
async function start(server, { answer = undefined, ...settings } = {}) {
  const exchanges = recorded(server);
  const backend = await startReplay(exchanges, answer);
  const gateway = await startGateway({
    backends: { b: { type: 'v2', url: backend.url } },
    models: Object.fromEntries(MODELS.map((name) => [name, { backend: 'b', ...settings }])),
  });
  return { exchanges, backend, gateway };
}

async function startDoubling(model = doubling, options = {}, rest = {}) {
  const server = await startV2(model, { metadata: DOUBLING_METADATA, ...options });
  return { server, gateway: await startModel(server.backend, { batching: true }, rest) };
}

function binaryBody(json, ...blocks) {
  const head = Buffer.from(JSON.stringify(json));
  return [Buffer.concat([head, ...blocks]), { [LENGTH]: String(head.length) }];
}

const floats = (...values) => Buffer.from(new Float32Array(values).buffer);
const sized = (name, datatype, shape, size) => ({ name, datatype, shape, parameters: { binary_data_size: size } });

describe('health and metadata', () => {
  test('the gateway is live and ready while a backend is down, and the model is not', async () => {
    const server = await startServer(() => ({ status: 503 }));
    const gateway = await startModel({ type: 'v2', url: server.url });
    expect((await gateway.get('/v2/health/live')).json).toEqual({ live: true });
    expect((await gateway.get('/v2/health/ready')).json).toEqual({ ready: true });
    expect(await gateway.get('/v2/models/m/ready')).toMatchObject({ status: 503, json: { name: 'm', ready: false } });
  });

  test.each(['triton', 'mlserver', 'kserve'])('a model that is ready on %s is ready', async (server) => {
    const { gateway } = await start(server);
    expect((await gateway.get('/v2/models/forest/ready')).json).toEqual({ name: 'forest', ready: true });
  });

  test('the server names itself, its extensions and its models', async () => {
    const { gateway } = await start('mlserver');
    const extensions = expect.arrayContaining(['binary_tensor_data', 'classification', 'model_configuration']);
    expect((await gateway.get('/v2')).json).toMatchObject({ name: 'tensorgate', extensions });
    expect((await gateway.get('/v2/models')).json).toEqual({ models: MODELS });
  });

  test.each([
    ['triton', 'model metadata'],
    ['triton', 'every datatype, metadata'],
    ['triton', 'no batch axis, metadata'],
    ['mlserver', 'mlflow table metadata'],
  ])("metadata is the backend's own: %s, %s", async (server, name) => {
    const { gateway, exchanges } = await start(server);
    expect((await resend(gateway, exchanges[name])).json).toEqual(JSON.parse(exchanges[name].reply.body));
  });

  test.each(['model config', 'every datatype, config', 'no batch axis, config'])(
    "/config has Triton's batch limit, types and dims: %s",
    async (name) => {
      const { gateway, exchanges } = await start('triton');
      const brief = (tensors) => tensors.map(({ name, data_type, dims }) => [name, data_type, dims]);
      const essence = ({ max_batch_size, input, output }) => [max_batch_size, brief(input), brief(output)];
      const { json } = await resend(gateway, exchanges[name]);
      expect(essence(json)).toEqual(essence(JSON.parse(exchanges[name].reply.body)));
    },
  );

  test("/config is made from the signature for a server that has none, and that server isn't asked", async () => {
    const { gateway, backend } = await start('mlserver');
    const { json } = await gateway.get('/v2/models/mlflow-forest/config');
    expect(json.input).toEqual([
      { name: 'input-0', data_type: 'TYPE_FP64', dims: [4], optional: false, format: 'FORMAT_NONE' },
    ]);
    expect(backend.requests.filter(({ path }) => path.endsWith('/config'))).toEqual([]);
  });

  test('the repository index takes an empty body, and can list only what is ready', async () => {
    const { gateway } = await start('triton');
    const all = (await gateway.post('/v2/repository/index', '')).json;
    expect(all.map(({ name, state }) => [name, state])).toEqual(
      MODELS.map((name) => [name, name === 'forest' ? 'READY' : 'UNAVAILABLE']),
    );
    expect((await gateway.post('/v2/repository/index', { ready: true })).json).toEqual([all[0]]);
  });
});

describe.each([false, true])("a real server's answer reaches the caller, with batching %s", (batching) => {
  test.each([
    ...['infer', 'infer, no id', 'infer, nested data', 'infer, binary'].map((name) => ['triton', name]),
    ...['bare NaN', 'no batch axis', 'classification', 'text', 'text, binary'].map((name) => ['triton', name]),
    ...['infer', 'both methods', 'table', 'large integer', 'null in floats'].map((name) => ['mlserver', name]),
    ...['content types', 'mlflow tensor', 'mlflow table', 'mlflow table, params'].map((name) => ['mlserver', name]),
    ...['infer', 'infer, binary', 'large integer', 'bare NaN'].map((name) => ['kserve', name]),
  ])('%s: %s', async (server, name) => {
    const { gateway, exchanges } = await start(server, { answer: name, batching });
    await expectRecordedAnswer(gateway, exchanges[name]);
  });
});

describe('versions and requested outputs', () => {
  test("a version is the backend's to find", async () => {
    const { gateway, exchanges } = await start('triton');
    expect((await resend(gateway, exchanges['unknown version'])).status).toBe(404);

    const doubler = await startDoubling();
    await doubler.gateway.post('/v2/models/m/versions/7/infer', rowsRequest([[1]]));
    expect(doubler.server.posts().map(({ path }) => path)).toEqual(['/v2/models/m/versions/7/infer']);
    expect((await doubler.gateway.get('/v2/models/m/versions/7/ready')).status).toBe(200);
    expect(doubler.server.requests.at(-1).path).toBe('/v2/models/m/versions/7/ready');
  });

  test('a renamed model answers under the name that was called', async () => {
    const { gateway } = await start('mlserver', { upstreamModel: 'forest' });
    const { json } = await gateway.post('/v2/models/echo/infer', { id: 'r1', inputs: [X] });
    expect(json).toMatchObject({ model_name: 'echo', id: 'r1', outputs: [{ data: [0, 2] }] });
  });

  test("MLServer is asked for a model's methods by name", async () => {
    const { gateway, exchanges } = await start('mlserver', { batching: true });
    const { json } = await resend(gateway, exchanges['both methods']);
    expect(json.outputs.map(({ name }) => name)).toEqual(['predict', 'predict_proba']);
  });

  test('an output that the model lacks is refused with those that it has', async () => {
    const { gateway, exchanges } = await start('triton', { batching: true });
    const { status, json } = await resend(gateway, exchanges['unknown output']);
    expect([status, json.error]).toEqual([400, expect.stringContaining('"label", "probabilities"')]);
  });

  test('the gateway classifies for a server that cannot', async () => {
    const { gateway, server } = await startDoubling();
    const outputs = [{ name: 'y', parameters: { classification: 2 } }];
    const { json } = await gateway.post(INFER, rowsRequest([[0.25, 2, 1]], { outputs }));
    expect(json.outputs).toEqual([tensor('y', 'BYTES', [1, 2], ['4.000000:1', '2.000000:2'])]);
    expect(server.posts()[0].json.outputs).toEqual([{ name: 'y' }]);
  });
});

describe('binary tensors', () => {
  test('each output is binary or JSON as it was asked for, though the server has no such extension', async () => {
    const { gateway, backend } = await start('mlserver', { answer: 'both methods' });
    const outputs = [{ name: 'predict' }, { name: 'predict_proba', parameters: { binary_data: true } }];
    const body = binaryBody({ inputs: [sized('X', 'FP32', [2, 4], 32)], outputs }, floats(...ROWS.flat()));
    const reply = meaningOf(await gateway.post(FOREST, ...body));
    expect(reply.outputs).toMatchObject([{ data: [0, 2] }, { parameters: { binary_data_size: 48 } }]);
    expect(reply.binary).toBe(Buffer.from(new Float64Array([1, 0, 0, 0, 0, 1]).buffer).toString('hex'));
    expect(backend.posts()[0].json).toEqual({ inputs: [X], outputs: outputs.map(({ name }) => ({ name })) });
  });

  test('binary and JSON inputs mix, and a block may start at any offset', async () => {
    const { gateway, server } = await startDoubling(() => ({ outputs: [] }), { metadata: {} });
    const inputs = [sized('a', 'UINT8', [1], 1), tensor('b', 'BOOL', [1], [true]), sized('c', 'FP32', [1], 4)];
    await gateway.post(INFER, ...binaryBody({ inputs }, Buffer.from([7]), floats(0.1)));
    expect(server.posts()[0].json.inputs.map(({ data }) => data)).toEqual([[7], [true], [0.1]]);
  });

  test('a raw request is the bytes of the only input, and its answer is binary', async () => {
    const { gateway, server } = await startDoubling();
    const reply = meaningOf(await gateway.post(INFER, floats(1, 2, 3), { [LENGTH]: '0' }));
    expect(server.posts()[0].json.inputs).toEqual([tensor('x', 'FP32', [1, 3], [1, 2, 3])]);
    expect(reply).toMatchObject({ outputs: [sized('y', 'FP32', [1, 3], 12)], binary: floats(2, 4, 6).toString('hex') });
  });

  test('a raw request needs a signature', async () => {
    const { gateway } = await start('mlserver');
    const { status, json } = await gateway.post(FOREST, floats(1), { [LENGTH]: '0' });
    expect([status, json.error]).toEqual([400, expect.stringContaining('exactly one input')]);
  });

  test('bytes that are not text reach a JSON server as marked base64', async () => {
    const { gateway, backend } = await start('mlserver', { answer: 'content types' });
    const body = binaryBody({ inputs: [sized('blob', 'BYTES', [1], 6)] }, Buffer.from('02000000ff00', 'hex'));
    await gateway.post('/v2/models/echo/infer', ...body);
    expect(backend.posts()[0].json.inputs).toMatchObject([{ data: ['/wA='], parameters: { content_type: 'base64' } }]);
  });
});

describe.each([
  ['gzip', gzipSync, gunzipSync],
  ['deflate', deflateSync, inflateSync],
])('%s', (encoding, compress, inflate) => {
  const headers = { 'content-encoding': encoding, 'accept-encoding': encoding };

  test('a binary body is inflated, and its answer compressed; the length header counts plain bytes', async () => {
    const { gateway } = await startDoubling();
    const json = { inputs: [sized('x', 'FP32', [1, 1000], 4000)], parameters: { binary_data_output: true } };
    const [body, length] = binaryBody(json, floats(...Array(1000).fill(1)));
    const reply = await gateway.post(INFER, compress(body), { ...headers, ...length });
    expect(reply.headers['content-encoding']).toBe(encoding);
    expect(inflate(reply.bytes).subarray(Number(reply.headers[LENGTH]))).toEqual(floats(...Array(1000).fill(2)));
  });

  test('a body that is cut short is a 400, and one that inflates past the limit a 413', async () => {
    const { gateway } = await startDoubling(doubling, {}, { server: { maxBodySize: '64KiB' } });
    const body = compress(JSON.stringify(rowsRequest([[1]])));
    expect((await gateway.post(INFER, body.subarray(0, 20), headers)).status).toBe(400);
    expect((await gateway.post(INFER, compress(Buffer.alloc(2 ** 20, ' ')), headers)).status).toBe(413);
  });
});

describe('how servers differ', () => {
  test('Triton gets binary tensors, and is asked for them', async () => {
    const { gateway, exchanges, backend } = await start('triton', { batching: true });
    expect((await resend(gateway, exchanges.infer)).json.outputs[0].data).toEqual([0, 2]);
    expect(meaningOf(backend.posts()[0])).toEqual(meaningOf(messageOf(exchanges['infer, binary'].request)));
  });

  test("a request over Triton's max_batch_size is cut up and rejoined", async () => {
    const limited = (request) =>
      request.inputs[0].shape[0] > 8 ? recorded('triton')['over max_batch_size'].reply : doubling(request);
    const server = await startV2(limited, { metadata: DOUBLING_METADATA, config: { max_batch_size: 8 } });
    const gateway = await startModel(server.backend);
    const rows = Array.from({ length: 20 }, (_, at) => [at]);
    expect((await gateway.post(INFER, rowsRequest(rows))).json.outputs[0].data).toEqual(rows.map(([n]) => 2 * n));
  });

  test.each(['triton', 'kserve'])('FP16 in JSON goes to %s in binary, both ways', async (server) => {
    const { gateway, backend } = await start(server, { answer: 'infer', inputs: [{ name: 'half', datatype: 'FP16' }] });
    await gateway.post(FOREST, { inputs: [tensor('half', 'FP16', [1, 2], [1.5, -2])] });
    expect(meaningOf(backend.posts()[0])).toMatchObject({
      binary: '003e00c0',
      parameters: { binary_data_output: true },
    });
  });

  test("a binary body for KServe is relayed, so that it may answer in types that it can't write as JSON", async () => {
    const { gateway, exchanges, backend } = await start('kserve');
    await resend(gateway, exchanges['infer, binary']);
    expect(backend.posts()[0].bytes).toEqual(messageOf(exchanges['infer, binary'].request).bytes);
  });

  test('MLServer gets null for NaN, and an infinity is refused', async () => {
    const { gateway, exchanges, backend } = await start('mlserver', { answer: 'null in floats', batching: true });
    const { request } = exchanges['bare NaN'];
    const refusal = await resend(gateway, { request });
    expect([refusal.status, refusal.json.error]).toEqual([400, expect.stringMatching(/\[0\D+1\] is infinite/)]);
    await gateway.post(request.path, request.body.replace('Infinity', '2'));
    expect(backend.posts().map(({ json }) => json.inputs[0].data)).toEqual([[null, 2, 1]]);
  });

  test('a table reaches MLServer marked `pd`, with its text marked `str`', async () => {
    const { gateway, exchanges, backend } = await start('mlserver', { answer: 'table' });
    const csv = 'age,income,city\n31,52.5,Oslo\n45,20,Lima\n';
    await gateway.post('/mlflow/table/invocations', csv, { 'content-type': 'text/csv' });
    const { inputs, parameters } = JSON.parse(exchanges.table.request.body);
    expect(backend.posts()[0].json).toEqual({ inputs, parameters });
  });

  test.each([
    ['triton', 'model throws', 502, 'asked to fail'],
    ['mlserver', 'model throws', 502, 'Internal Server Error'],
    ['mlserver', 'two inputs', 400, 'single input tensor'],
    ['kserve', 'wrong width', 502, 'expecting 4 features'],
    ['kserve', 'missing datatype', 400, 'Field required'],
  ])("%s's error for %s is a %i with its cause, and no stack", async (server, answer, status, cause) => {
    const { gateway } = await start(server, { answer, batching: true });
    const reply = await gateway.post(FOREST, { id: 'unrecorded', inputs: [X] });
    expect([reply.status, reply.json.error]).toEqual([status, expect.stringContaining(cause)]);
    expect(reply.text).not.toContain('.py');
  });

  test.each([
    ['is not JSON', 'hello'],
    ['has no outputs', { model_name: 'm' }],
    ['has less data than its shape', { outputs: [tensor('y', 'FP32', [1, 2], [1])] }],
  ])('a reply that %s is a 502', async (_, body) => {
    const { gateway } = await startDoubling(() => ({ body }));
    expect((await gateway.post(INFER, rowsRequest([[1]]))).status).toBe(502);
  });
});

describe('bad input is a 400 that names the cause, and never reaches the model', () => {
  const withX = (changes) => [{ inputs: [{ ...X, ...changes }] }];
  const binaryX = (size, bytes) => binaryBody({ inputs: [sized('X', 'FP32', [1, 4], size)] }, Buffer.alloc(bytes));

  test.each([
    ['malformed JSON', ['{"inputs":['], /JSON/],
    ['a list for a body', ['[]'], /must be a JSON object/],
    ['no inputs', [{}], /"inputs" is missing/],
    ['empty inputs', [{ inputs: [] }], /missing input "X"/],
    ['an input twice', [{ inputs: [X, X] }], /"X" is given twice/],
    ['an id that is no string', [{ id: 1, inputs: [X] }], /"id" must be a string/],
    ['an output without a name', [{ inputs: [X], outputs: [{}] }], /outputs\[0\]\.name/],
    ['no datatype', withX({ datatype: undefined }), /inputs\[0\]\.datatype is missing/],
    ['an unknown datatype', withX({ datatype: 'float' }), /"float"; use one of .*FP32/],
    ['an unknown input', withX({ name: 'Y' }), /"X".*"Y"/],
    ['no data', withX({ data: undefined }), /exactly one of "data"/],
    ['less data than its shape', withX({ data: [1, 2, 3] }), /\[2,4\]/],
    ['a vast shape', withX({ shape: [2 ** 40, 4] }), /"X"/],
    ['a fraction in a shape', withX({ shape: [2.5, 4] }), /shape must be an integer/],
    ['the wrong width', withX({ shape: [4, 2] }), /takes \[-1,4\]/],
    ['text among numbers', withX({ shape: [1, 4], data: [1, 2, 'x', 4] }), /"X"\[2\]/],
    ['deep nesting', [`{"inputs":${'['.repeat(5000)}`], /at most 64 levels/],
    ['shared memory', withX({ parameters: { shared_memory_region: 'r' } }), /shared memory/],
    ['a block that is cut short', binaryX(16, 8), /8 bytes are left/],
    ['bytes after the last block', binaryX(16, 20), /4 bytes follow/],
    ['a block of half an element', binaryX(14, 14), /whole number of FP32/],
    ['a length header past the body', ['{}', { [LENGTH]: '99' }], /Inference-Header-Content-Length/],
  ])('%s', async (_, request, cause) => {
    const metadata = { inputs: [{ name: 'X', datatype: 'FP32', shape: [-1, 4] }] };
    const handle = v2Handler(undefined, { metadata, server: { name: 'triton', extensions: ['binary_tensor_data'] } });
    const backend = await startServer((sent) =>
      sent.method === 'GET' ? handle(sent) : { status: 400, body: { error: 'no' } },
    );
    const gateway = await startGateway({
      backends: { b: { type: 'v2', url: backend.url } },
      models: { forest: { backend: 'b', batching: true } },
    });
    const { status, json } = await gateway.post(FOREST, ...request);
    expect([status, json.error]).toEqual([400, expect.stringMatching(cause)]);
    // The server had its say on the very bytes, unless they might have done harm there.
    const body =
      typeof request[0] === 'string' || Buffer.isBuffer(request[0]) ? request[0] : JSON.stringify(request[0]);
    expect(backend.posts().map(({ bytes }) => bytes)).toEqual(cause.test('shared memory') ? [] : [Buffer.from(body)]);
  });
});

test.each(['triton', 'mlserver', 'kserve'])("%s's 500 for a relayed bad body becomes a clear 400", async (server) => {
  const { gateway, exchanges } = await start(server);
  const { status, json } = await resend(gateway, exchanges['data shorter than shape']);
  expect([status, json.error]).toEqual([400, expect.stringContaining('[2,4]')]);
});
