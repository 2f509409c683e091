import { describe, expect, test } from 'vitest';
import {
  EDGES,
  eventually,
  inferRequest,
  inferTensors,
  predictRequest,
  predictTensors,
  startGrpcModel,
  startTfGrpc,
  startV2Grpc,
  status,
} from '../support/grpc.js';
import { startServer } from '../support/server.js';
import { DOUBLING_METADATA, doubling, rowsRequest, startV2, tensor } from '../support/v2.js';

const TYPED_EDGES = EDGES.filter(({ datatype }) => datatype !== 'BF16' && datatype !== 'FP16');

const echo = ({ inputs }) => ({ outputs: inputs });
const x = (...data) => tensor('x', 'FP32', [1, data.length], data);
const y = (...data) => tensor('y', 'FP32', [1, data.length], data);

const CALLERS = {
  'v2-grpc': { method: 'ModelInfer', request: inferRequest, tensors: inferTensors },
  'tfserving-grpc': { method: 'Predict', request: predictRequest, tensors: predictTensors },
};
const BACKENDS = { 'v2-grpc': startV2Grpc, 'tfserving-grpc': startTfGrpc };

describe.each(Object.keys(CALLERS))('a %s caller', (caller) => {
  const { method, request, tensors } = CALLERS[caller];

  describe.each(Object.keys(BACKENDS))('and a %s backend', (type) => {
    test.each([
      ['raw', 'raw'],
      ['raw', 'typed'],
      ['typed', 'raw'],
      ['typed', 'typed'],
    ])('keep every value, from a %s request and a %s reply', async (sent, answered) => {
      const lacksHalves = (sent === 'typed' && caller === 'v2-grpc') || (answered === 'typed' && type === 'v2-grpc');
      const inputs = lacksHalves ? TYPED_EDGES : EDGES;
      const fake = await BACKENDS[type](echo, { raw: answered === 'raw' });
      const { grpc } = await startGrpcModel(fake.backend);
      const { details, reply } = await grpc.call(method, request(inputs, { raw: sent === 'raw' }));
      expect(details).toBe('OK');
      expect(tensors(reply)).toEqual(inputs);
    });

    test('pass a tensor beyond the usual limit of 4 MiB', async () => {
      const big = tensor(
        'x',
        'FP64',
        [1, 600_000],
        Array.from({ length: 600_000 }, (_, at) => at / 7),
      );
      const { grpc } = await startGrpcModel((await BACKENDS[type](echo, { raw: true })).backend);
      const [{ data }] = tensors((await grpc.call(method, request([big]))).reply);
      expect(data.length).toBe(big.data.length);
      expect(data.every((value, at) => value === big.data[at])).toBe(true);
    });
  });

  test('reaches a V2 server over REST, and is counted under its own protocol', async () => {
    const gateway = await startGrpcModel((await startV2(doubling)).backend);
    const { reply, headers } = await gateway.grpc.call(method, request([x(1, 2)]), {
      headers: { 'x-request-id': 'r1' },
    });
    expect(tensors(reply)).toEqual([y(2, 4)]);
    expect(headers).toMatchObject({ 'x-request-id': 'r1', 'x-tensorgate-model': 'm' });
    expect(headers['server-timing']).toMatch(/backend;dur=/);
    expect(await gateway.metric('tensorgate_requests_total', { model: 'm', protocol: caller, code: 200 })).toBe(1);
  });

  test('gets named, typed tensors from TF Serving over REST', async () => {
    const info = { dtype: 'DT_FLOAT', tensor_shape: { dim: [{ size: '-1' }, { size: '2' }] } };
    const signature_def = { signature_def: { serving_default: { inputs: { x: info }, outputs: { y: info } } } };
    const server = await startServer(({ method }) => ({
      body: method === 'GET' ? { metadata: { signature_def } } : { outputs: [[2, 4.5]] },
    }));
    const { grpc } = await startGrpcModel({ type: 'tfserving', url: server.url });
    expect(tensors((await grpc.call(method, request([x(1, 2)]))).reply)).toEqual([y(2, 4.5)]);
  });

  test('is refused a null that it would take for a value', async () => {
    const fake = await startV2(() => ({ outputs: [tensor('y', 'BYTES', [2], ['a', null])] }));
    const { grpc } = await startGrpcModel(fake.backend);
    expect(await grpc.call(method, request([x(1)]))).toMatchObject({
      code: status.UNIMPLEMENTED,
      details: expect.stringContaining('"y"[1] is null'),
    });
  });
});

test.each(Object.keys(BACKENDS))('REST callers reach a %s backend, bound to its signature', async (type) => {
  const gateway = await startGrpcModel((await BACKENDS[type](doubling, { metadata: DOUBLING_METADATA })).backend);
  expect((await gateway.post('/v2/models/m/infer', rowsRequest([[1, 2]]))).json.outputs).toEqual([y(2, 4)]);
  expect((await gateway.post('/v1/models/m:predict', { instances: [[1, 2]] })).json).toEqual({ predictions: [[2, 4]] });
  expect((await gateway.get('/v2/models/m')).json).toMatchObject(DOUBLING_METADATA);
  expect((await gateway.get('/v2/models/m/ready')).status).toBe(200);
});

test('gRPC and REST callers share one batch, and each gets its own rows', async () => {
  const fake = await startV2Grpc(
    async (request) => {
      // The first call holds the only slot until the other four are queued.
      if (fake.inferences().length === 1) await eventually(() => model.load.requests).toBe(5);
      return doubling(request);
    },
    { metadata: DOUBLING_METADATA },
  );
  const gateway = await startGrpcModel(fake.backend, { batching: { maxInFlight: 1 } });
  const model = gateway.server.runtime.deployment.models.get('m');
  const first = gateway.grpc.call('ModelInfer', inferRequest([x(0)]));
  await eventually(() => fake.inferences().length).toBe(1);

  const [v2, tf, v2Rest, tfRest] = await Promise.all([
    gateway.grpc.call('ModelInfer', inferRequest([x(1)], { id: 'mine' })),
    gateway.grpc.call('Predict', predictRequest([x(2)])),
    gateway.post('/v2/models/m/infer', rowsRequest([[3]])),
    gateway.post('/v1/models/m:predict', { instances: [[4]] }),
    first,
  ]);
  expect(fake.inferences().map(({ request }) => request.inputs[0].shape[0])).toEqual(['1', '4']);
  expect([v2.reply.id, inferTensors(v2.reply)]).toEqual(['mine', [y(2)]]);
  expect(predictTensors(tf.reply)).toEqual([y(4)]);
  expect(v2Rest.json.outputs).toEqual([y(6)]);
  expect(tfRest.json).toEqual({ predictions: [[8]] });
});
