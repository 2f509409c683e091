import { describe, expect, test } from 'vitest';
import {
  connect,
  inferRequest,
  inferTensors,
  METHODS,
  predictRequest,
  predictTensors,
  SIGNATURE_DEF_MAP,
  startGrpcModel,
  startTfGrpc,
  startV2Grpc,
  status,
} from '../support/grpc.js';
import { DOUBLING_METADATA, doubling, startV2, tensor } from '../support/v2.js';

const echo = ({ inputs }) => ({ outputs: inputs });
const X = tensor('x', 'FP32', [1, 2], [1, 2]);
const refusal = (code, text) => ({ code, details: expect.stringContaining(text) });

async function startEcho(options = {}, model = {}, rest = {}) {
  const fake = await startV2Grpc(echo, options);
  return { fake, ...(await startGrpcModel(fake.backend, model, rest)) };
}

describe('Open Inference', () => {
  test('describes the server and its models', async () => {
    const config = { max_batch_size: 8, input: [{ name: 'x', optional: true }] };
    const { grpc } = await startEcho({ metadata: { ...DOUBLING_METADATA, versions: ['3'] }, config });
    const ask = async (method, request = {}) => (await grpc.call(method, request)).reply;
    expect(await ask('ServerLive')).toEqual({ live: true });
    expect(await ask('ServerReady')).toEqual({ ready: true });
    expect(await ask('ServerMetadata')).toMatchObject({ name: 'tensorgate' });
    expect(await ask('ModelReady', { name: 'm' })).toEqual({ ready: true });
    expect(await ask('ModelMetadata', { name: 'm' })).toMatchObject({
      name: 'm',
      versions: ['3'],
      inputs: [{ name: 'x', datatype: 'FP32', shape: ['-1', '-1'] }],
    });
    expect((await ask('ModelConfig', { name: 'm' })).config).toMatchObject({
      max_batch_size: 8,
      input: [{ name: 'x', data_type: 'TYPE_FP32', dims: ['-1'], optional: true }],
      output: [{ name: 'y', data_type: 'TYPE_FP32', dims: ['-1'] }],
    });
    expect((await ask('RepositoryIndex')).models).toMatchObject([{ name: 'm', state: 'READY' }]);
    expect(await grpc.call('ModelReady', { name: 'mm' })).toMatchObject(refusal(status.NOT_FOUND, 'did you mean "m"'));
  });

  test.each([
    ['fake', true, 'raw'],
    ['fake', false, 'raw and typed'],
    ['mlserver', false, 'typed'],
    ['triton', false, 'raw'],
  ])('in front of %s, a request with raw=%s gets a %s reply', async (name, raw, kind) => {
    const { grpc } = await startEcho({ server: { name } });
    const { reply } = await grpc.call('ModelInfer', inferRequest([X], { raw }));
    expect([reply.raw_output_contents.length, reply.outputs[0].contents === null]).toEqual([
      Number(kind.includes('raw')),
      !kind.includes('typed'),
    ]);
    expect(inferTensors(reply)).toEqual([X]);
  });

  test('answers a typed request raw where an output has no typed field', async () => {
    const outputs = [X, tensor('h', 'FP16', [1], [0x3c00])];
    const { grpc } = await startGrpcModel((await startV2Grpc(() => ({ outputs }))).backend);
    expect(inferTensors((await grpc.call('ModelInfer', inferRequest([X], { raw: false }))).reply)).toEqual(outputs);
  });

  test('carries each kind of parameter to a REST backend and back', async () => {
    const parameters = {
      yes: { bool_param: false },
      count: { int64_param: '-9007199254740993' },
      huge: { uint64_param: '18446744073709551615' },
      scale: { double_param: 2 },
      word: { string_param: '' },
    };
    const json = '{"yes":false,"count":-9007199254740993,"huge":18446744073709551615,"scale":2.0,"word":""';
    const fake = await startV2(() => ({ body: `{"outputs":[],"parameters":${json},"list":[1],"none":null}}` }));
    const { grpc } = await startGrpcModel(fake.backend);
    const { reply } = await grpc.call('ModelInfer', inferRequest([X], { parameters: { ...parameters, unset: {} } }));
    expect(fake.posts()[0].text).toContain(`"parameters":${json}}`);
    expect(reply.parameters).toEqual({ ...parameters, list: { string_param: '[1]' } });
  });

  const typed = (datatype, shape, contents) => ({
    model_name: 'm',
    inputs: [{ name: 'x', datatype, shape, contents }],
  });
  test.each([
    ['too few values', typed('FP32', [3], { fp32_contents: [1] }), 'needs 3 values'],
    ['values in the wrong field', typed('FP32', [1], { fp64_contents: [1] }), 'belong in fp32_contents'],
    ['a value past its datatype', typed('INT8', [2], { int_contents: [1, 128] }), '"x"[1] is 128'],
    ['typed FP16', typed('FP16', [1], { fp32_contents: [1] }), 'only be sent as raw'],
    ['an unknown datatype', typed('FLOAT', [1], {}), 'use one of BOOL'],
    ['a size past 2^53', typed('FP32', ['9223372036854775807'], {}), 'whole number'],
    ['too many dimensions', typed('FP32', Array(33).fill(1), {}), 'at most 32'],
    ['raw bytes cut short', { ...inferRequest([X]), raw_input_contents: [Buffer.alloc(7)] }, 'has 7 bytes'],
    [
      'both encodings',
      { ...inferRequest([X], { raw: false }), raw_input_contents: [Buffer.alloc(8)] },
      'one of the two',
    ],
    ['an input twice', inferRequest([X, X]), 'given twice'],
    [
      'shared memory',
      inferRequest([{ ...X, parameters: { shared_memory_region: { string_param: 'r' } } }]),
      'shared memory',
    ],
    ['a version that is a path', inferRequest([X], { model_version: '..' }), 'not a valid name'],
    ['bytes that are no message', Buffer.from([0x0a, 0x7f]), 'not a valid ModelInferRequest'],
  ])('refuses %s', async (_, request, text) => {
    const { grpc, fake } = await startEcho();
    expect(await grpc.call('ModelInfer', request)).toMatchObject(refusal(status.INVALID_ARGUMENT, text));
    expect(fake.inferences()).toEqual([]);
  });
});

describe('TF Serving', () => {
  const proto = (dtype, shape, values) => ({
    dtype,
    tensor_shape: { dim: shape.map((size) => ({ size })) },
    ...values,
  });
  const predict = (grpc, inputs) => grpc.call('Predict', { model_spec: { name: 'm' }, inputs });

  test('gives the signature and the status', async () => {
    const { grpc } = await startGrpcModel((await startTfGrpc(doubling, { metadata: DOUBLING_METADATA })).backend);
    const model_spec = { name: 'm' };
    const { reply } = await grpc.call('GetModelMetadata', { model_spec, metadata_field: ['signature_def'] });
    expect(reply.model_spec).toMatchObject({ name: 'm', version: { value: '1' } });
    expect(reply.metadata.signature_def.type_url).toBe('type.googleapis.com/tensorflow.serving.SignatureDefMap');
    expect(SIGNATURE_DEF_MAP.deserialize(reply.metadata.signature_def.value).signature_def).toMatchObject({
      serving_default: { inputs: { x: proto('DT_FLOAT', ['-1', '-1']) } },
    });
    expect((await grpc.call('GetModelStatus', { model_spec })).reply.model_version_status).toMatchObject([
      { version: '1', state: 'AVAILABLE', status: { error_code: 'OK' } },
    ]);
    expect(await grpc.call('GetModelMetadata', { model_spec })).toMatchObject(refusal(3, 'signature_def'));
    expect(await grpc.call('Predict', {})).toMatchObject(refusal(3, 'model_spec.name'));
  });

  test.each([{ version: { value: '0' } }, { version_label: 'canary' }, { signature_name: 'other' }])(
    'passes %j on',
    async (choice) => {
      const fake = await startTfGrpc(echo);
      const { grpc } = await startGrpcModel(fake.backend, { upstreamModel: 'theirs' });
      const { reply } = await grpc.call('Predict', predictRequest([X], { model_spec: { name: 'm', ...choice } }));
      expect(fake.inferences()[0].request.model_spec).toMatchObject({ name: 'theirs', ...choice });
      expect(reply.model_spec).toMatchObject({ name: 'm', signature_name: choice.signature_name ?? 'serving_default' });
    },
  );

  test('filters the outputs, and answers in the typed fields', async () => {
    const { grpc } = await startGrpcModel((await startTfGrpc(echo, { raw: true })).backend);
    const inputs = [X, { ...X, name: 'z' }];
    const { reply } = await grpc.call('Predict', predictRequest(inputs, { output_filter: ['z'] }));
    expect(reply.outputs).toEqual({ z: expect.objectContaining({ float_val: [1, 2] }) });
    expect(await grpc.call('Predict', predictRequest(inputs, { output_filter: ['q'] }))).toMatchObject(
      refusal(3, '"q"'),
    );
  });

  test('pads a short value list with its last value, and reads strings from tensor_content', async () => {
    const { grpc } = await startEcho();
    const { reply } = await predict(grpc, {
      a: proto('DT_FLOAT', [4], { float_val: [1, 2] }),
      b: proto('DT_INT64', [2], {}),
      c: proto('DT_STRING', [2], { tensor_content: Buffer.from('\x02\x01hi!') }),
      d: proto('DT_INT32', [], { int_val: [7] }),
    });
    expect(predictTensors(reply).map(({ shape, data }) => [shape, data.map(String)])).toEqual([
      [[4], ['1', '2', '2', '2']],
      [[2], ['0', '0']],
      [[2], ['hi', '!']],
      [[], ['7']],
    ]);
  });

  test('expands short lists only while all of them together fit the size limit', async () => {
    const { grpc, metric } = await startEcho({}, {}, { server: { maxBodySize: '1KiB' } });
    const floats = (count) => proto('DT_FLOAT', [count], { float_val: [1] });
    expect((await predict(grpc, { a: floats(128), b: floats(128) })).code).toBe(status.OK);
    const tooLarge = refusal(status.RESOURCE_EXHAUSTED, 'server.maxBodySize');
    expect(await predict(grpc, { a: floats(128), b: floats(129) })).toMatchObject(tooLarge);
    expect(await predict(grpc, { a: floats(2 ** 50) })).toMatchObject(tooLarge);
    expect(await metric('tensorgate_requests_total', { protocol: 'tfserving-grpc', code: 413 })).toBe(2);
  });

  test('refuses a dtype that has no counterpart', async () => {
    const { grpc } = await startEcho();
    expect(await predict(grpc, { a: proto(8, [1], {}) })).toMatchObject(refusal(3, 'unsupported dtype "8"'));
  });
});

describe('limits', () => {
  const zeros = (count) => inferRequest([tensor('x', 'UINT8', [count], Array(count).fill(0))]);

  test.each([
    ['plain', 0],
    ['gzip', 2],
  ])('a %s message is held to maxBodySize, also after a reload', async (_, compression) => {
    const gateway = await startEcho({}, {}, { server: { maxBodySize: '1KiB' } });
    const grpc = connect(gateway.grpcPort, { options: { 'grpc.default_compression_algorithm': compression } });
    expect((await grpc.call('ModelInfer', zeros(900))).code).toBe(status.OK);
    expect(await grpc.call('ModelInfer', zeros(1100))).toMatchObject(refusal(status.RESOURCE_EXHAUSTED, '1024'));
    await gateway.reload({ ...gateway.config, server: { grpcPort: 0, maxBodySize: '2KiB' } });
    expect((await grpc.call('ModelInfer', zeros(1100))).code).toBe(status.OK);
  });

  test('a message that never comes is given up after bodyTimeout', async () => {
    const { grpc, metric } = await startEcho({}, {}, { server: { bodyTimeout: '100ms' } });
    const call = grpc.stream(METHODS.ModelInfer);
    expect(await call.done).toMatchObject(refusal(status.DEADLINE_EXCEEDED, 'too long to arrive'));
    expect(await metric('tensorgate_unrouted_requests_total', { code: 408 })).toBe(1);
  });
});

describe('errors', () => {
  test.each([
    [400, status.INVALID_ARGUMENT, 400],
    [404, status.NOT_FOUND, 404],
    [413, status.RESOURCE_EXHAUSTED, 413],
    [500, status.INTERNAL, 502],
    [501, status.UNIMPLEMENTED, 501],
    [503, status.UNAVAILABLE, 503],
    [504, status.DEADLINE_EXCEEDED, 504],
  ])("a REST backend's %i is status %i, counted as %i", async (sent, code, counted) => {
    const gateway = await startGrpcModel((await startV2(() => ({ status: sent, body: { error: 'né' } }))).backend);
    const answer = await gateway.grpc.call('ModelInfer', inferRequest([X]));
    expect(answer).toMatchObject({ code, details: 'the backend says: né' });
    expect(answer.headers['retry-after']).toBe(sent === 503 ? '1' : undefined);
    expect(answer.headers['x-request-id']).toBeDefined();
    expect(await gateway.metric('tensorgate_requests_total', { protocol: 'v2-grpc', code: counted })).toBe(1);
  });

  test('a long text is cut to what trailers can hold, even in the middle of a character', async () => {
    const fake = await startV2(() => ({ status: 400, body: { error: `a${'😀'.repeat(5000)}` } }));
    const { grpc } = await startGrpcModel(fake.backend);
    const { code, details } = await grpc.call('ModelInfer', inferRequest([X]));
    expect([code, details.slice(0, 21)]).toEqual([status.INVALID_ARGUMENT, 'the backend says: a😀']);
    expect(encodeURI(details).length).toBeLessThan(7000);
  });
});
