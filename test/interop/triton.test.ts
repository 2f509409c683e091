import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { connect, EDGES, inferRequest, inferTensors, rawBytes, startGrpcModel } from '../support/grpc.js';
import { client } from '../support/http.js';
import { rowsRequest, tensor } from '../support/v2.js';
import { startTriton } from './peers/index.js';

const peers = {};
beforeAll(async () => {
  peers.triton = await startTriton();
  peers.direct = client(peers.triton.url);
});
afterAll(async () => {
  await peers.direct?.close();
  await peers.triton?.stop();
});

/** The inputs of the model `types`, which has every datatype but BF16. */
const EVERY_TYPE = EDGES.filter(({ name }) => name !== 'BF16').map((edge) => ({
  ...edge,
  name: edge.name.toLowerCase(),
}));
const byName = (tensors) => Object.fromEntries(tensors.map(({ name, ...rest }) => [name.replace(/_out$/, ''), rest]));

async function postBinary(http, model, tensors) {
  const inputs = tensors.map(({ data, ...rest }) => ({
    ...rest,
    parameters: { binary_data_size: rawBytes({ ...rest, data }).length },
  }));
  const json = Buffer.from(JSON.stringify({ inputs, parameters: { binary_data_output: true } }));
  const { bytes, headers } = await http.post(
    `/v2/models/${model}/infer`,
    Buffer.concat([json, ...tensors.map(rawBytes)]),
    {
      'inference-header-content-length': String(json.length),
    },
  );
  let at = Number(headers['inference-header-content-length']);
  return JSON.parse(bytes.subarray(0, at).toString()).outputs.map(({ parameters, ...rest }) => {
    at += parameters.binary_data_size;
    return { ...rest, raw: bytes.subarray(at - parameters.binary_data_size, at) };
  });
}

describe.each(['v2', 'v2-grpc'])('in front of Triton as a %s backend', (type) => {
  function start(upstreamModel, model = {}) {
    const url = type === 'v2' ? peers.triton.url : `grpc://${peers.triton.grpcUrl}`;
    return startGrpcModel({ type, url }, { upstreamModel, ...model });
  }

  test('every datatype comes back bit for bit, to binary REST and to gRPC callers', async () => {
    const gateway = await start('types');
    const expected = byName(EVERY_TYPE.map(({ data, ...rest }) => ({ ...rest, raw: rawBytes({ ...rest, data }) })));
    expect(byName(await postBinary(peers.direct, 'types', EVERY_TYPE))).toEqual(expected);
    expect(byName(await postBinary(gateway, 'm', EVERY_TYPE))).toEqual(expected);
    const { reply } = await gateway.grpc.call('ModelInfer', inferRequest(EVERY_TYPE));
    expect(byName(inferTensors(reply))).toEqual(byName(EVERY_TYPE));
  });

  test('FP16 can be sent as JSON, which Triton itself refuses', async () => {
    const values = { BOOL: [true], BYTES: ['a'], FP16: [-1.5] };
    const inputs = EVERY_TYPE.map(({ name, datatype }) => tensor(name, datatype, [1, 1], values[datatype] ?? [7]));
    expect((await peers.direct.post('/v2/models/types/infer', { inputs })).status).toBe(400);
    const { json } = await (await start('types')).post('/v2/models/m/infer', { inputs });
    expect(byName(json.outputs)).toEqual(byName(inputs));
  });

  test.each([false, true])('20 rows are cut to its max_batch_size of 8, with batching: %s', async (batching) => {
    const rows = Array.from({ length: 20 }, (_, at) => [at, -at - 1]);
    expect((await peers.direct.post('/v2/models/double/infer', rowsRequest(rows))).status).toBe(400);
    const gateway = await start('double', { batching });
    const replies = await Promise.all([1, 2, 3].map(() => gateway.post('/v2/models/m/infer', rowsRequest(rows))));
    const doubled = tensor(
      'y',
      'FP32',
      [20, 2],
      rows.flat().map((value) => 2 * value),
    );
    expect(replies.map(({ json }) => json.outputs)).toEqual([[doubled], [doubled], [doubled]]);
  });

  test('classification gives what Triton gives directly', async () => {
    const { rows } = peers.triton.expected;
    const request = {
      inputs: [tensor('X', 'FP32', [2, 4], [...rows[0], ...rows[70]])],
      outputs: [{ name: 'probabilities', parameters: { classification: 2 } }],
    };
    const { outputs } = (await peers.direct.post('/v2/models/forest/infer', request)).json;
    expect(outputs[0].data[0]).toMatch(/^[\d.]+:0$/);
    expect((await (await start('forest')).post('/v2/models/m/infer', request)).json.outputs).toEqual(outputs);
  });

  test('a typed gRPC request gets raw outputs, as it does directly', async () => {
    const request = inferRequest([tensor('x', 'FP32', [3], [1, 2, 3])], { raw: false });
    const triton = connect(peers.triton.grpcUrl.split(':')[1]);
    const direct = (await triton.call('ModelInfer', { ...request, model_name: 'total' })).reply;
    expect(inferTensors(direct)).toEqual([tensor('sum', 'FP32', [1], [6])]);
    const { reply } = await (await start('total')).grpc.call('ModelInfer', request);
    expect(reply).toEqual({ ...direct, model_name: 'm' });
  });

  test('in a batch, only the guilty request fails, and without a stack trace', async () => {
    const gateway = await start('text', { batching: true });
    const replies = await Promise.all(['a', 'fail', 'b'].map((text) => gateway.post('/json/m', { text: [text] })));
    expect(replies.map(({ status }) => status)).toEqual([200, 502, 200]);
    expect(replies[1].json.error).toContain('asked to fail');
    expect(replies[1].json.error).not.toContain('model.py');
    expect((await gateway.get('/v2/models/m/config')).json.max_batch_size).toBe(8);
    expect((await gateway.post('/v2/models/m/versions/9/infer', rowsRequest([[1]]))).status).toBe(404);
  });
});
