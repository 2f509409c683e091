import { readFileSync } from 'node:fs';
import { zipSync } from 'fflate';
import sharp from 'sharp';
import { describe, expect, it } from 'vitest';
import { readNdlist, writeNdlist } from '../../src/codecs/arrays/ndlist.js';
import { readNpy, writeNpy } from '../../src/codecs/arrays/npy.js';
import { readNpz, writeNpz } from '../../src/codecs/arrays/npz.js';
import { startModel } from '../support/gateway.js';
import { startServer } from '../support/server.js';
import { rowsRequest, startV2, tensor } from '../support/v2.js';

const onnx = (name) => ({ type: 'onnx', path: `test/fixtures/onnx/${name}.onnx` });
const numpy = (name) => readFileSync(new URL(`../fixtures/numpy/${name}`, import.meta.url));
const floats = (shape, values, name = '') => tensor(name, 'FP32', shape, Float32Array.from(values));
const plain = ({ shape, data }) => ({ shape, data: Array.from(data, Number) });
const headers = (type, accept) => ({ 'content-type': type, accept });
const X = floats([2, 2], [1, 2, 3, 4.5]);
const SOUND = Buffer.from('RIFF\xff\0\0\0WAVEfmt ', 'latin1');
const PICTURE = await sharp({ create: { width: 9, height: 9, channels: 3, background: '#ff00ff' } })
  .png()
  .toBuffer();

/** Each reads a reply's values in order. */
const READERS = {
  'application/json': ({ json }) => [json.predictions ?? json].flat(2),
  'text/csv': ({ text }) => text.trim().split('\n').slice(1).join().split(',').map(Number),
  'tensor/npz': ({ bytes }) => plain(readNpz(bytes, () => {})[0]).data,
  'tensor/ndlist': ({ bytes }) => plain(readNdlist(bytes)[0]).data,
  'application/x-npy': ({ bytes }) => plain(readNpy(bytes)).data,
};

/** A model that answers with the length of each file that it gets. */
async function measuring() {
  const lengths = ({ instances }) => instances.map(({ b64 }) => Buffer.from(b64, 'base64').length);
  const server = await startServer((request) =>
    request.method === 'POST' ? { body: { predictions: lengths(request.json) } } : {},
  );
  return { type: 'kserve-v1', url: server.url };
}

describe('a DJL caller and another backend', () => {
  const DOUBLED = [2, 4, 6, 9];

  it.each([
    ['application/json', 'double', '{"inputs":[[1,2],[3,4.5]]}', DOUBLED],
    ['text/csv', 'double', 'a,b\r\n1,2\r\n3,4.5\r\n', DOUBLED],
    ['tensor/npz', 'double', writeNpz([X]), DOUBLED],
    ['tensor/ndlist', 'double', writeNdlist([X], 'java'), DOUBLED],
    ['tensor/ndlist', 'double', writeNdlist([X], 'python'), DOUBLED],
    ['tensor/ndlist', 'double', writeNpz([X]), DOUBLED],
    ['application/x-npy', 'double', writeNpy(X), DOUBLED],
    ['application/octet-stream', 'double', writeNdlist([X], 'java'), DOUBLED],
    ['image/png', 'pixels', PICTURE, [1, 0, 1]],
    ['audio/wav', undefined, SOUND, [SOUND.length]],
    ['application/octet-stream', undefined, writeNpy(X), [writeNpy(X).length]],
  ])('%#: takes %s, and answers with each type that is asked for', async (type, model, body, expected) => {
    const gateway = await startModel(model ? onnx(model) : await measuring());
    for (const [accept, read] of Object.entries(READERS)) {
      const reply = await gateway.post('/djl/m/predictions/m', body, headers(type, accept));
      expect([reply.status, reply.headers['content-type']], reply.text).toEqual([200, accept]);
      expect(read(reply)).toEqual(expected);
    }
  });

  it.each([
    ['application/json', undefined, 'application/json'],
    ['application/json', '*/*', 'application/json'],
    ['application/json', 'text/*', 'text/csv'],
    ['application/json', 'application/json;q=0.2, tensor/ndlist;q=0.9', 'tensor/ndlist'],
    ['application/json', 'application/json;q=0, application/*', 'application/x-npy'],
    ['tensor/npz', undefined, 'tensor/npz'],
    ['tensor/npz', '*/*', 'tensor/npz'],
  ])('answers %s with Accept %s as %s', async (type, accept, expected) => {
    const gateway = await startModel(onnx('double'));
    const body = type === 'tensor/npz' ? writeNpz([X]) : '[[1]]';
    const reply = await gateway.post('/djl/m/invocations', body, headers(type, accept));
    expect([reply.status, reply.headers['content-type']]).toEqual([200, expected]);
  });

  it('runs no model for an answer that cannot be written', async () => {
    const v2 = await startV2();
    const gateway = await startModel(v2.backend);
    const { status, json } = await gateway.post('/djl/m/invocations', [[1]], { accept: 'application/xml' });
    expect([status, json.message]).toEqual([415, expect.stringContaining('tensor/npz')]);
    expect(v2.posts()).toEqual([]);
  });

  it.each([
    ['double', [[1, 2]], { predictions: [[2, 4]] }],
    ['double', [1, 2], { predictions: [2, 4] }],
    ['double', { instances: [[1, 2]] }, { predictions: [[2, 4]] }],
    ['double', { inputs: { x: [[1, 2]] }, parameters: {} }, { predictions: [[2, 4]] }],
    ['text', { inputs: ['a', 'b'] }, { predictions: ['a', 'b'] }],
    ['text', { inputs: 'a' }, 'a'],
  ])('reads for %s the JSON %j', async (model, body, expected) => {
    const gateway = await startModel(onnx(model));
    expect((await gateway.post('/djl/m/invocations', body)).json).toEqual(expected);
  });

  it('reads text as one item, and a CSV column named inputs as texts', async () => {
    const gateway = await startModel(onnx('text'));
    expect((await gateway.post('/djl/m/invocations', 'a, b', headers('text/plain'))).json).toBe('a, b');
    const reply = await gateway.post('/djl/m/invocations', 'inputs\n"a, b"\nc\n', headers('text/csv', 'text/csv'));
    expect(reply.text).toBe('echo\n"a, b"\nc\n');
  });

  it('answers an array that has no batch axis with one that has none', async () => {
    const gateway = await startModel(onnx('double'));
    const reply = await gateway.post('/predictions/m', writeNpy(floats([2], [1, 2])), headers('application/x-npy'));
    expect(plain(readNpy(reply.bytes))).toEqual({ shape: [2], data: [2, 4] });
  });

  it.each(['java', 'python'])('binds arrays by position, and answers in the %s spelling', async (spelling) => {
    const inputs = [tensor('flag', 'BOOL', [-1]), tensor('id', 'INT64', [-1])];
    const v2 = await startV2((request) => ({ outputs: request.inputs }), { metadata: { inputs } });
    const gateway = await startModel(v2.backend);
    const arrays = [tensor('', 'BOOL', [1], Uint8Array.of(1)), tensor('', 'INT64', [1], BigInt64Array.of(7n))];
    const reply = await gateway.post('/predictions/m', writeNdlist(arrays, spelling), headers('tensor/ndlist'));
    const named = arrays.map((array, at) => ({ ...array, name: inputs[at].name }));
    expect(reply.bytes).toEqual(writeNdlist(named, spelling));
  });

  it.each([
    ['a pickle', 'application/x-npy', numpy('pickle.npy'), 400, /pickle/i],
    ['a truncated npy', 'application/x-npy', writeNpy(X).subarray(0, -1), 400, /npy/],
    ['a truncated npz', 'tensor/npz', writeNpz([X]).subarray(0, -30), 400, /ZIP|npz/],
    ['a truncated ndlist', 'tensor/ndlist', writeNdlist([X], 'java').subarray(0, -1), 400, /ndlist/],
    ['a mislabelled npz', 'tensor/npz', writeNpy(X), 400, /not an npz/],
    ['an empty npz', 'tensor/npz', writeNpz([]), 400, /no arrays/],
    ['a film for numbers', 'video/mp4', Buffer.from('ftyp'), 415, /video\/mp4/],
    ['a damaged sound', 'audio/wav', SOUND, 400, /cut short or damaged/],
    ['a key that would be lost', 'application/json', '{"inputs":[[1]],"stream":true}', 400, /"stream"/],
  ])('refuses %s with the cause', async (_, type, body, code, cause) => {
    const gateway = await startModel(onnx('double'));
    const { status, json } = await gateway.post('/djl/m/invocations', body, headers(type));
    expect({ status, ...json }).toMatchObject({ status: code, code, message: expect.stringMatching(cause) });
  });

  it('counts the inflated size of an npz against the body limit', async () => {
    const body = zipSync({ 'x.npy': writeNpy(floats([1, 10_000], Array(10_000).fill(0))) });
    const gateway = await startModel(onnx('double'), {}, { server: { maxBodySize: '4KiB' } });
    const { status, json } = await gateway.post('/predictions/m', body, headers('tensor/npz'));
    expect([status, json.message]).toEqual([413, expect.stringContaining('server.maxBodySize')]);
  });

  it('says that several outputs do not fit one npy', async () => {
    const gateway = await startModel(onnx('xgboost'));
    const { status, json } = await gateway.post('/predictions/m', [[1, 2, 3, 4]], { accept: 'application/x-npy' });
    expect([status, json.message]).toEqual([415, expect.stringContaining('defaultOutputs')]);
  });

  it('lists and describes the model', async () => {
    const gateway = await startModel(onnx('double'));
    const entry = { modelName: 'm', status: 'READY' };
    expect((await gateway.get('/djl/m/models')).json).toMatchObject({ models: [entry] });
    expect((await gateway.get('/djl/m/models/m')).json).toMatchObject([{ workflowName: 'm', models: [entry] }]);
  });
});

async function startDjl(handle, ping = { body: { m: { status: 'Healthy' } } }) {
  const server = await startServer((request) => (request.path === '/ping' ? ping : handle(request)));
  return { ...server, backend: { type: 'djl', url: server.url } };
}

const mirror = ({ headers: sent, bytes }) => ({ headers: { 'content-type': sent['content-type'] }, body: bytes });

describe('a DJL backend', () => {
  it('gets numbers as npz, which keeps their datatype', async () => {
    const djl = await startDjl(mirror);
    const gateway = await startModel(djl.backend);
    const body = '{"inputs":[{"name":"ids","datatype":"INT64","shape":[1,1,1],"data":[9007199254740993]}]}';
    const { text } = await gateway.post('/v2/models/m/versions/v2/infer', body);
    expect(text).toContain('9007199254740993');
    expect(djl.posts()).toMatchObject([{ path: '/predictions/m/v2', headers: headers('tensor/npz', 'tensor/npz') }]);
  });

  it.each([
    ['ndlist', 'tensor/ndlist', writeNdlist([{ ...X, name: 'x' }], 'java')],
    ['ndlist-python', 'tensor/ndlist', writeNdlist([X], 'python')],
    ['npy', 'application/x-npy', writeNpy(X)],
    ['csv', 'text/csv', '1.0,2.0\n3.0,4.5\n'],
    ['array', 'application/json', '[[1.0,2.0],[3.0,4.5]]'],
  ])('gets %s where sendAs says so, and its reply in kind is read', async (sendAs, type, body) => {
    const djl = await startDjl(mirror);
    const gateway = await startModel(djl.backend, { sendAs });
    const { json } = await gateway.post('/v2/models/m/infer', { inputs: [tensor('x', 'FP32', [2, 2], [...X.data])] });
    expect(json.outputs).toMatchObject([plain(X)]);
    expect(djl.posts()).toMatchObject([{ headers: { 'content-type': type }, bytes: Buffer.from(body) }]);
  });

  it('gets text and parameters as JSON, and may answer with unlabelled predictions', async () => {
    const djl = await startDjl(() => ({ body: '{"predictions":[0.5,1.5]}' }));
    const gateway = await startModel(djl.backend);
    const request = { inputs: [tensor('text', 'BYTES', [2], ['a', 'b'])], parameters: { top: 1 } };
    expect((await gateway.post('/v2/models/m/infer', request)).json.outputs).toMatchObject([{ data: [0.5, 1.5] }]);
    expect(djl.posts()[0].json).toEqual({ inputs: ['a', 'b'], parameters: { top: 1 } });
  });

  it('gets an image as it was sent', async () => {
    const classes = [{ className: 'cat', probability: 0.4 }];
    const djl = await startDjl(() => ({ body: classes }));
    const gateway = await startModel(djl.backend);
    expect((await gateway.post('/torchserve/m/predictions/m', PICTURE, headers('image/png'))).json).toEqual(classes);
    expect(djl.posts()).toMatchObject([{ headers: { 'content-type': 'image/png' }, bytes: PICTURE }]);
  });

  it("has a handler's 424 reported as the model's failure, with its detail", async () => {
    const body = { code: 424, message: 'invoke handler failure', error: 'bad shape' };
    const gateway = await startModel((await startDjl(() => ({ status: 424, body }))).backend);
    const { status, json } = await gateway.post('/v2/models/m/infer', rowsRequest([[1]]));
    expect([status, json.error]).toEqual([502, expect.stringContaining('bad shape')]);
    expect(await gateway.post('/predictions/m', [[1]])).toMatchObject({ status: 424, json: body });
  });

  it.each([
    ['m', 200],
    ['broken', 503],
  ])('is ready or not model by model: %s', async (upstreamModel, status) => {
    const ping = { status: 500, body: { m: { status: 'Healthy' }, broken: { status: 'Unhealthy' } } };
    const gateway = await startModel((await startDjl(mirror, ping)).backend, { upstreamModel });
    expect((await gateway.get('/kserve-v1/m/v1/models/m')).status).toBe(status);
  });

  describe.each([
    ['relayed', {}],
    ['read', { cache: true }],
  ])("gets a DJL caller's body as it was sent when it is %s", (_, model) => {
    it.each([
      ['application/json', '{"inputs":"hi","parameters":{"top":2}}'],
      ['application/json', '{"inputs":["a","b"]}'],
      ['application/json', '{"inputs":{"question":"q","context":"c"}}'],
      ['application/json', '{"inputs":{"a":[1],"b":[2]}}'],
      ['application/json', '{"inputs":[{"b64":"aGk="}]}'],
      ['application/json', '{"inputs":"hi","stream":false}'],
      ['application/json', '{"prompt":"hi"}'],
      ['application/json', '[[1,2]]'],
      ['text/csv', 'question,context\nq,c\n'],
      ['text/csv', '1,2\n3,4\n'],
      ['text/plain', 'hi'],
      ['audio/wav', SOUND],
      ['tensor/npz', writeNpz([X, X])],
      ['tensor/ndlist', writeNdlist([X], 'python')],
      ['tensor/safetensors', SOUND],
    ])('%#: %s', async (type, body) => {
      const answer = '[{"label":"yes"},{"label":"no"}]';
      const djl = await startDjl(() => ({ body: answer }));
      const gateway = await startModel(djl.backend, model);
      expect((await gateway.post('/predictions/m', body, headers(type, 'application/json'))).text).toBe(answer);
      expect(djl.posts()).toMatchObject([{ headers: headers(type, 'application/json'), bytes: Buffer.from(body) }]);
    });

    it('with its query, and an Accept that only the handler knows', async () => {
      const djl = await startDjl(() => ({ headers: { 'content-type': 'image/png' }, body: PICTURE }));
      const gateway = await startModel(djl.backend, model);
      const reply = await gateway.post('/predictions/m?steps=2', { inputs: 'a cat' }, { accept: 'image/png' });
      expect(reply.bytes).toEqual(PICTURE);
      expect(djl.posts()[0].path).toBe('/predictions/m?steps=2');
    });
  });
});

it('an asynchronous DJL call is fetched from the replica that took it, and is never cached', async () => {
  const replica = (token) =>
    startServer(({ method, headers }) => {
      if (method === 'GET') return { body: {} };
      if (headers['x-synchronous'] === 'false') return { headers: { 'x-next-token': token } };
      return headers['x-starting-token'] === token ? { body: [token] } : { status: 400 };
    });
  const url = [await replica('a'), await replica('b')].map((server) => server.url);
  const gateway = await startModel({ type: 'djl', url }, { cache: true, batching: true });
  const send = (headers) => gateway.post('/djl/m/predictions/m', { inputs: [[1]] }, headers);
  for (let call = 0; call < 8; call++) {
    const token = (await send({ 'x-synchronous': 'false' })).headers['x-next-token'];
    expect((await send({ 'x-starting-token': token })).json).toEqual([token]);
  }
});
