import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { openGateway, startModel } from '../support/gateway.js';
import {
  connect,
  inferRequest,
  inferTensors,
  openGrpcServer,
  startGrpcModel,
  v2GrpcHandlers,
} from '../support/grpc.js';
import { doubling, rowsRequest, tensor } from '../support/v2.js';
import { runClient } from './clients.js';
import { environment, grpcurl, perfAnalyzer, startMlserver } from './peers/index.js';

describe('real clients of the gateway', () => {
  const peers = {};
  beforeAll(async () => {
    await Promise.all([environment('clients'), grpcurl(['-version']), perfAnalyzer(['--version'])]);
    const spec = (name) => [{ name, datatype: 'FP32', shape: [-1, 3] }];
    peers.backend = await openGrpcServer(
      v2GrpcHandlers((request) => (request.model_name === 'echo' ? { outputs: request.inputs } : doubling(request))),
    );
    peers.gateway = await openGateway({
      server: { grpcPort: 0 },
      backends: { b: { type: 'v2-grpc', url: peers.backend.url } },
      models: {
        echo: { backend: 'b' },
        double: { backend: 'b', batching: true, inputs: spec('x'), outputs: spec('y') },
      },
    });
    peers.url = `127.0.0.1:${peers.gateway.grpcPort}`;
  });
  afterAll(async () => {
    await peers.gateway?.close();
    peers.backend?.close();
  });

  test('tritonclient: plain, compressed, async and streaming, with 13 datatypes', async () => {
    expect(await runClient('clients', 'triton_grpc.py', { url: peers.url })).toEqual({
      ready: [true, true, true],
      server: 'tensorgate',
      models: ['echo', 'double'],
      inputs: [{ name: 'x', datatype: 'FP32', shape: ['-1', '3'] }],
      config: [{ name: 'x', data_type: 'TYPE_FP32', dims: ['3'] }],
      plain: 13,
      gzip: 13,
      asyncio: 13,
      callback: ['later', 13],
      stream: [['a', 13], expect.stringContaining('no model "absent"'), ['c', 13]],
      absent: 'StatusCode.NOT_FOUND',
    });
  });

  test("TF Serving's stubs, with both encodings of each type", async () => {
    expect(await runClient('clients', 'tfserving_grpc.py', { url: peers.url })).toEqual({
      intact: 25,
      short: [3, 3, 3],
      x: ['float32', [-1, 3]],
      state: 'AVAILABLE',
      absent: 'NOT_FOUND',
    });
  });

  test('grpcurl, by reflection alone', async () => {
    const call = async (method, request) =>
      JSON.parse(await grpcurl(['-plaintext', '-d', JSON.stringify(request), peers.url, method]));
    expect((await grpcurl(['-plaintext', peers.url, 'list'])).trim().split('\n')).toEqual([
      'grpc.health.v1.Health',
      'inference.GRPCInferenceService',
      'tensorflow.serving.ModelService',
      'tensorflow.serving.PredictionService',
    ]);
    expect(await call('grpc.health.v1.Health/Check', {})).toEqual({ status: 'SERVING' });
    const parameters = { priority: { int64_param: 1 } };
    const request = inferRequest([tensor('x', 'FP32', [1, 3], [1, 2, 3])], {
      raw: false,
      model_name: 'double',
      parameters,
    });
    const { outputs } = await call('inference.GRPCInferenceService/ModelInfer', request);
    expect(Object.values(outputs[0].contents)).toEqual([[2, 4, 6]]);

    const model_spec = { name: 'double' };
    const x = { dtype: 'DT_FLOAT', tensor_shape: { dim: [{ size: 1 }, { size: 3 }] }, float_val: [1, 2, 3] };
    const predicted = await call('tensorflow.serving.PredictionService/Predict', { model_spec, inputs: { x } });
    expect(Object.values(predicted.outputs.y)).toContainEqual([2, 4, 6]);
    const question = { model_spec, metadata_field: ['signature_def'] };
    const described = await call('tensorflow.serving.PredictionService/GetModelMetadata', question);
    expect(JSON.stringify(described)).toContain('"dtype":"DT_FLOAT"');
  });

  test.each([
    ['HTTP', 'v2', ['-i', 'http']],
    ['gRPC', 'v2-grpc', ['-i', 'grpc']],
    ['a gRPC stream', 'v2-grpc', ['-i', 'grpc', '--streaming']],
  ])('perf_analyzer completes a run over %s', async (_, protocol, transport) => {
    const { gateway } = peers;
    const served = () => gateway.metric('tensorgate_requests_total', { model: 'double', protocol, code: 200 });
    const before = await served();
    const url = protocol === 'v2' ? `127.0.0.1:${gateway.port}` : peers.url;
    const load = ['-b', '2', '--concurrency-range', '4', '--request-count', '200'];
    const report = await perfAnalyzer(['-m', 'double', '-u', url, ...transport, ...load]);
    expect(report).toMatch(/throughput: [1-9]/);
    expect(report).toMatch(/Server: \s*Inference count: [1-9].*compute infer [1-9]/s);
    expect((await served()) - before).toBeGreaterThanOrEqual(200);
  });
});

describe('in front of MLServer over gRPC', () => {
  const peers = {};
  beforeAll(async () => {
    peers.mlserver = await startMlserver({ models: ['forest', 'table', 'mlflow-table', 'echo'] });
    peers.backend = { type: 'v2-grpc', url: `grpc://${peers.mlserver.grpcUrl}` };
  });
  afterAll(() => peers.mlserver?.stop());

  test.each([true, false])('a gRPC caller with raw=%s gets what it gets directly', async (raw) => {
    const { rows, forest } = peers.mlserver.expected;
    const request = inferRequest([tensor('x', 'FP64', [rows.length, 4], rows.flat())], {
      raw,
      outputs: [{ name: 'predict' }, { name: 'predict_proba' }],
    });
    const mlserver = connect(peers.mlserver.grpcUrl.split(':')[1]);
    const direct = (await mlserver.call('ModelInfer', { ...request, model_name: 'forest' })).reply;
    const { reply } = await (await startGrpcModel(peers.backend, { upstreamModel: 'forest' })).grpc.call(
      'ModelInfer',
      request,
    );
    expect(inferTensors(reply)).toEqual(inferTensors(direct));
    expect(reply.raw_output_contents).toEqual(direct.raw_output_contents);
    expect(inferTensors(reply)[0].data.map(Number)).toEqual(forest.predict);
  });

  test('batched REST callers each get their own row', async () => {
    const { rows, forest } = peers.mlserver.expected;
    const gateway = await startModel(peers.backend, { upstreamModel: 'forest', batching: true });
    const replies = await Promise.all(rows.map((row) => gateway.post('/v2/models/m/infer', rowsRequest([row]))));
    expect(replies.map(({ json }) => json.outputs[0].data[0])).toEqual(forest.predict);
    expect(await gateway.metric('tensorgate_batch_rows_count')).toBeLessThan(rows.length);
  });

  test('a table with a text column reaches a pipeline', async () => {
    const { records, predict } = peers.mlserver.expected.table;
    const gateway = await startModel(peers.backend, { upstreamModel: 'table' });
    const { json } = await gateway.post('/mlflow/m/invocations', { dataframe_records: records });
    expect(json.predictions.flat()).toEqual(predict);
  });

  test("the MLflow runtime's metadata binds a plain object", async () => {
    const gateway = await startModel(peers.backend, { upstreamModel: 'mlflow-table' });
    expect((await gateway.post('/json/m', { city: 'Oslo', income: 50, age: 33 })).json).toEqual({
      score: 83,
      city: 'OSLO',
    });
  });

  test('FP16, infinities, 64-bit integers and text come back, and errors keep their meaning', async () => {
    const { grpc, get } = await startGrpcModel(peers.backend, { upstreamModel: 'echo' });
    const inputs = [
      tensor('half', 'FP16', [1, 2], [0x3c00, 0xfbff]),
      tensor('double', 'FP64', [1, 2], [Infinity, 0.1]),
      tensor('long', 'INT64', [1, 1], [2n ** 53n + 1n]),
      tensor('text', 'BYTES', [2, 1], [Buffer.from('東京'), Buffer.from('a')]),
    ];
    const { details, reply } = await grpc.call('ModelInfer', inferRequest(inputs));
    expect(details).toBe('OK');
    expect(inferTensors(reply)).toEqual(inputs);
    const failed = await grpc.call('ModelInfer', inferRequest([tensor('fail', 'FP32', [1], [1])]));
    expect(failed).toMatchObject({ code: 13, details: expect.stringContaining('asked to fail') });
    expect((await get('/v2/models/m/ready')).status).toBe(200);
    const absent = await startModel(peers.backend, { upstreamModel: 'absent' });
    expect((await absent.post('/v2/models/m/infer', rowsRequest([[1]]))).status).toBe(404);
    expect((await absent.get('/v2/models/m/ready')).status).toBe(503);
  });
});
