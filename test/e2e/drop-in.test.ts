import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { describe, expect, test, vi } from 'vitest';
import { scratchFolder } from '../support/command.js';
import { startModel } from '../support/gateway.js';
import { startServer } from '../support/server.js';
import { DOUBLING_METADATA, rowsRequest, startV2, tensor } from '../support/v2.js';

const JSON_TYPE = { 'content-type': 'application/json' };
const CSV = { 'content-type': 'text/csv' };
const PREDICT = '/v1/models/m:predict';

async function start(type, answer, model = {}, { documents = {}, ...keys } = {}) {
  const server = await startServer((request) =>
    request.method === 'POST' ? answer(request) : documents[request.path] && { body: documents[request.path] },
  );
  const gateway = await startModel({ type, url: server.url, ...keys }, model);
  return { ...gateway, sent: () => server.posts().map(({ text }) => text) };
}

function mlmodel(inputs, outputs = [], rest = {}) {
  const file = join(scratchFolder(), 'MLmodel');
  writeFileSync(
    file,
    JSON.stringify({
      flavors: {},
      signature: { inputs: JSON.stringify(inputs), outputs: JSON.stringify(outputs) },
      ...rest,
    }),
  );
  return { mlmodel: file };
}

/** Answers each row of a records body, or each line of a CSV, with its own text. */
const mirror = ({ headers, text }) => ({
  body: {
    predictions:
      headers['content-type'] === 'text/csv' ? text.trim().split('\n').slice(1) : JSON.parse(text).dataframe_records,
  },
});

/** Sends the first body, and the others while it is at the backend. Gives the replies and the calls of those others. */
async function together(type, answer, path, bodies, { headers = JSON_TYPE, keys = {} } = {}) {
  let open = () => {};
  const gate = new Promise((resolve) => {
    open = resolve;
  });
  const gateway = await start(
    type,
    (request) => gate.then(() => answer(request)),
    { batching: { maxInFlight: 1 } },
    keys,
  );
  const { load } = gateway.server.runtime.deployment.models.get('m');
  const replies = [];
  for (const body of bodies) {
    replies.push(gateway.post(path, body, headers));
    await vi.waitUntil(() => load.requests === replies.length && gateway.sent().length > 0, {
      interval: 1,
      timeout: 20_000,
    });
  }
  open();
  return { replies: (await Promise.all(replies)).slice(1), calls: gateway.sent().slice(1) };
}

describe("a merged call is made of its callers' own cells", () => {
  const records = (...cells) => `{"dataframe_records":[${cells.map((cell) => `{"c":${cell}}`)}]}`;

  test.each([
    ['["red"]', '["blue","green"]'],
    ['1.50', '2e0'],
    ['"2024-01-03"', '"2024-01-13"'],
    ['9007199254740993', '-9007199254740995'],
  ])('%s shares a call with %s', async (a, b) => {
    const { replies, calls } = await together(
      'mlflow',
      mirror,
      '/invocations',
      [a, a, b].map((cell) => records(cell)),
    );
    expect(calls).toEqual([records(a, b)]);
    expect(replies.map(({ json }) => json.predictions)).toEqual([a, b].map((cell) => [{ c: JSON.parse(cell) }]));
  });

  test.each([
    ['"03/01/2024"', '"13/01/2024"'],
    ['"2024-01-03"', '"2024-01-03T10:00:00"'],
    ['1', '1.5'],
    ['true', 'null'],
    ['"7"', '"x"'],
  ])('%s never shares one with %s', async (a, b) => {
    const { calls } = await together(
      'mlflow',
      mirror,
      '/invocations',
      [a, a, b].map((cell) => records(cell)),
    );
    expect(calls).toEqual([records(a), records(b)]);
  });

  test('nor do such dates from another protocol', async () => {
    const answer = ({ json }) => ({ body: { predictions: json.dataframe_split.data } });
    const bodies = ['03/01/2024', '03/01/2024', '13/01/2024'].map((day) => JSON.stringify({ day }));
    expect((await together('mlflow', answer, '/json/m', bodies)).calls).toHaveLength(2);
  });

  test('a declared double is cast by the server, however it is spelled', async () => {
    const keys = mlmodel([{ name: 'c', type: 'double' }]);
    const { calls } = await together(
      'mlflow',
      mirror,
      '/invocations',
      ['1', '1', '1.5'].map((cell) => records(cell)),
      { keys },
    );
    expect(calls).toEqual([records('1', '1.5')]);
  });

  test('CSV keeps its header and its lines', async () => {
    const bodies = ['0,"3,7", a ', '0,"3,7", a ', '1,"3,7", b '].map((line) => `,x,x\n${line}\n`);
    const { replies, calls } = await together('mlflow', mirror, '/invocations', bodies, { headers: CSV });
    expect(calls).toEqual([',x,x\n0,"3,7", a \n1,"3,7", b \n']);
    expect(replies[0].json).toEqual({ predictions: ['0,"3,7", a '] });
  });

  test("TF Serving's scalar instances stay scalars", async () => {
    const answer = ({ json }) => ({ body: { predictions: json.instances.map((x) => x / 2 + 2) } });
    const { replies, calls } = await together(
      'tfserving',
      answer,
      PREDICT,
      ['1.0', '1.0,2.0', '5'].map((rows) => `{"instances":[${rows}]}`),
    );
    expect([calls, replies[0].json]).toEqual([['{"instances":[1.0,2.0,5]}'], { predictions: [2.5, 3] }]);
  });

  test('a CSV with no header reaches DJL, and comes back, with none', async () => {
    const echo = ({ text }) => ({ headers: CSV, body: text });
    const { replies, calls } = await together('djl', echo, '/predictions/m', ['1,2', '3,4', '5,6'], { headers: CSV });
    expect([calls, replies.map(({ text }) => text)]).toEqual([['3,4\n5,6'], ['3,4', '5,6']]);
  });
});

describe('the server judges', () => {
  const columns = [
    ['a', 'long'],
    ['b', 'string'],
    ['c', 'datetime'],
  ].map(([name, type]) => ({ name, type }));
  const ok = () => ({ body: { predictions: [1] } });

  test.each([
    ['{"inputs":{"a":1,"b":"x"}}', JSON_TYPE],
    ['{"dataframe_records":[{"a":"1","b":5,"c":1700000000}]}', JSON_TYPE],
    ['a,b,c\nNA,null,x\n', CSV],
  ])('with an MLmodel file, %s goes as it is', async (body, headers) => {
    const { post, sent } = await start('mlflow', ok, {}, mlmodel(columns));
    expect([(await post('/invocations', body, headers)).status, sent()]).toEqual([200, [body]]);
  });

  test.each([
    ['long', '1.7'],
    ['integer', '3000000000'],
    ['boolean', '"false"'],
    ['boolean', 'null'],
  ])('but a %s that it would corrupt, %s, is refused', async (type, cell) => {
    const { post, sent } = await start('mlflow', ok, {}, mlmodel([{ name: 'a', type }]));
    const { status, json } = await post('/invocations', `{"dataframe_records":[{"a":1},{"a":${cell}}]}`, JSON_TYPE);
    expect([status, json.message, sent()]).toEqual([400, expect.stringContaining('"a"[1]'), []]);
  });

  test.each([
    [[{ name: 'a' }, { name: 'b' }], '{"dataframe_records":[{"a":1}]}', '{"dataframe_records":[{"a":1}]}'],
    [
      [{ name: 'a', datatype: 'FP64' }],
      '{"dataframe_records":[{"a":1}]}',
      '{"dataframe_split":{"columns":["a"],"data":[[1.0]]}}',
    ],
    [
      [{ name: 'a' }, { name: 'b' }],
      '{"dataframe_records":[{"b":1,"a":["x"]}]}',
      '{"dataframe_split":{"columns":["a","b"],"data":[[["x"],1]]}}',
    ],
    [
      [{ name: 'a', datatype: 'BYTES', shape: [-1] }],
      '{"dataframe_records":[{"a":["x"]}]}',
      '{"dataframe_records":[{"a":["x"]}]}',
    ],
  ])('with the declared inputs %j, %s stays a table of the same cells', async (inputs, body, expected) => {
    const { post, sent } = await start('mlflow', ok, { inputs });
    expect([(await post('/invocations', body, JSON_TYPE)).status, sent()]).toEqual([200, [expected]]);
  });

  test('MLServer gets the datatype that its caller chose', async () => {
    const v2 = await startV2(undefined, { metadata: DOUBLING_METADATA, server: { name: 'mlserver' } });
    const { post } = await startModel(v2.backend, { batching: true });
    const inputs = [tensor('x', 'FP64', [1, 1], [0.1])];
    await post('/v2/models/m/infer', { inputs });
    expect(v2.posts()[0].json.inputs).toEqual(inputs);
  });

  test.each([
    ['{"dataframe_split":{"columns":["a"],"data":[[1]]}}', JSON_TYPE],
    ['a,b\n1,2\n', CSV],
  ])("boto3 may send MLflow's %s", async (body, headers) => {
    const { post, sent } = await start('mlflow', ok);
    expect([(await post('/endpoints/m/invocations', body, headers)).json, sent()]).toEqual([
      { predictions: [1] },
      [body],
    ]);
  });
});

describe('a bridge', () => {
  test('gives an Array column its lists, and shows it in the metadata; an Array output has one type', async () => {
    const array = { type: 'array', items: { type: 'double' } };
    const answer = ({ json }) => ({ body: { predictions: json.dataframe_split.data.map(([tags]) => ({ tags })) } });
    const { post, get, sent } = await start(
      'mlflow',
      answer,
      {},
      mlmodel([{ name: 'tags', ...array }], [{ name: 'tags', ...array }]),
    );
    expect((await post('/json/m', { tags: [1] })).json).toEqual({ tags: [1] });
    expect(sent()).toEqual(['{"dataframe_split":{"columns":["tags"],"data":[[[1]]]}}']);
    expect((await get('/v2/models/m')).json.inputs).toMatchObject([
      { name: 'tags', parameters: { content_type: 'pd_json' } },
    ]);
    const [output] = (await post('/v2/models/m/infer', { inputs: [tensor('tags', 'FP64', [1, 2], [1.5, 2.5])] })).json
      .outputs;
    expect(output).toMatchObject({ datatype: 'BYTES', shape: [1], data: ['[1.5,2.5]'] });
  });

  test.each([
    [[{ type: 'string' }], { text: 'hi' }, '{"inputs":["hi"]}'],
    [[{ type: 'object', properties: {} }], { a: 1, b: ['x'] }, '{"inputs":[{"a":1,"b":["x"]}]}'],
  ])('gives a model with the type hints %j its plain list', async (inputs, row, expected) => {
    const { post, sent } = await start(
      'mlflow',
      () => ({ body: { predictions: [1] } }),
      {},
      mlmodel(inputs, [], { is_signature_from_type_hint: true }),
    );
    expect([(await post('/json/m', row)).status, sent()]).toEqual([200, [expected]]);
  });

  test("keeps a CSV cell's comma and spaces", async () => {
    const { post, sent } = await start('kserve-v1', () => ({ body: { predictions: [1] } }));
    await post('/mlflow/m/invocations', 'a,b\n"3,7", x \n', CSV);
    expect(sent()).toEqual(['{"instances":[{"a":"3,7","b":" x "}]}']);
  });

  test('reads a reply that was gzipped', async () => {
    const { post } = await start('kserve-v1', () => ({
      headers: { 'content-encoding': 'gzip' },
      body: gzipSync('{"predictions":[7]}'),
    }));
    expect((await post('/json/m', { x: 1 })).json).toEqual({ predictions: 7 });
  });

  test('refuses base64 that does not decode', async () => {
    const v2 = await startV2(undefined, { metadata: { inputs: [{ name: 's', datatype: 'BYTES', shape: [-1] }] } });
    const { status, text } = await (await startModel(v2.backend)).post(PREDICT, { instances: [{ b64: 'a$b!' }] });
    expect([status, text, v2.posts()]).toEqual([400, expect.stringContaining('base64'), []]);
  });

  test('shows a binary V2 caller a null string', async () => {
    const { post } = await start('kserve-v1', () => ({ body: { predictions: ['a', null] } }));
    const { json } = await post(
      '/v2/models/m/infer',
      rowsRequest([[1], [2]], { parameters: { binary_data_output: true } }),
    );
    expect(json.outputs[0].data).toEqual(['a', null]);
  });

  test("unwraps MLServer's list of strings", async () => {
    const v2 = await startV2(() => ({
      outputs: [{ ...tensor('output-1', 'BYTES', [1, 1], ['stay']), parameters: { content_type: 'str' } }],
    }));
    expect((await (await startModel(v2.backend)).post('/invocations', { inputs: [[1]] })).json).toEqual({
      predictions: ['stay'],
    });
  });

  test.each([
    ['a length that happens to match', (rows) => rows.flat().filter(Boolean), [[1, 2], []]],
    [
      'rows along another axis',
      (rows) => [rows, rows.map((row) => row.map((x) => x + 10))],
      [
        [
          [1, 2],
          [11, 12],
        ],
        [
          [0, 0],
          [10, 10],
        ],
      ],
    ],
  ])('is not taken in by %s from a server', async (_, model, predictions) => {
    const { post } = await start('mlflow', ({ json }) => ({ body: { predictions: model(json.inputs) } }));
    expect(
      (
        await post(PREDICT, {
          instances: [
            [1, 2],
            [0, 0],
          ],
        })
      ).json,
    ).toEqual({ predictions });
  });

  test.each([
    ['/json/m?parameters.scale=2&parameters.mode=fast', { a: 1 }],
    ['/json/m?parameters.scale=2', { a: 1, parameters: { mode: 'fast' } }],
  ])('carries the parameters of %s %j', async (path, body) => {
    const { post, sent } = await start(
      'mlflow',
      () => ({ body: { predictions: [1] } }),
      {},
      mlmodel([{ name: 'a', type: 'long' }]),
    );
    await post(path, body);
    expect(JSON.parse(sent()[0]).params).toEqual({ scale: 2, mode: 'fast' });
  });

  test.each([
    ['djl', 424, 'Unsupported Accept type: tensor/npz', '{"inputs":[[1.5,2.0]]}', 'application/json'],
    ['sagemaker', 415, 'application/json is not an accepted ContentType', '1.5,2.0\n', 'text/csv'],
  ])('finds the body that a stock %s handler takes, and keeps to it', async (type, status, error, body, taken) => {
    const { post, sent } = await start(type, ({ headers }) =>
      headers['content-type'] === taken ? { body: { predictions: [7] } } : { status, body: { error } },
    );
    for (const _ of [1, 2])
      expect((await post('/v2/models/m/infer', rowsRequest([[1.5, 2]]))).json.outputs[0].data).toEqual([7]);
    expect(sent().slice(1)).toEqual([body, body]);
  });
});

describe('TF Serving', () => {
  const info = (dtype) => ({ dtype, tensor_shape: { dim: [{ size: '-1' }] } });
  const signature_def = {
    serving_default: {
      inputs: { b: info('DT_FLOAT'), a: info('DT_FLOAT') },
      outputs: { z: info('DT_FLOAT'), y: info('DT_FLOAT') },
    },
    words: {
      inputs: { s: info('DT_STRING') },
      outputs: { t: info('DT_STRING') },
      method_name: 'tensorflow/serving/classify',
    },
  };
  const status = [
    { version: '2', state: 'END', status: { error_code: 'NOT_FOUND', error_message: 'no graph' } },
    { version: '1', state: 'AVAILABLE', status: { error_code: 'OK', error_message: '' } },
  ];
  const documents = {
    '/v1/models/m/metadata': { metadata: { signature_def: { signature_def } } },
    '/v1/models/m': { model_version_status: status },
  };

  test('keys in any order keep their columns', async () => {
    const replies = ['{"outputs":{"y":[1.0],"z":[Infinity]}}', '{"outputs":{"z":[Infinity],"y":[1.0]}}'];
    const { post, sent } = await start(
      'tfserving',
      () => ({ body: replies.pop() }),
      { inputs: [{ name: 'b' }, { name: 'a' }] },
      { documents },
    );
    const ask = async () => (await post('/sagemaker/m/invocations', '3,-inf', { ...CSV, accept: 'text/csv' })).text;
    expect([await ask(), await ask(), sent()[0]]).toEqual([
      '1.0,Infinity\n',
      '1.0,Infinity\n',
      '{"inputs":{"b":[3.0],"a":[-Infinity]}}',
    ]);
  });

  test('every signature and every version is shown', async () => {
    const { get } = await start('tfserving', () => undefined, {}, { documents });
    expect((await get('/v1/models/m')).json).toEqual({ model_version_status: status });
    expect((await get('/v1/models/m/metadata')).json.metadata.signature_def.signature_def).toMatchObject(signature_def);
  });

  test('a string need not be UTF-8', async () => {
    const { post } = await start('tfserving', () => ({ body: Buffer.from('{"outputs":["\xff\\n"]}', 'latin1') }));
    expect((await post('/json/m', { s: 'x' })).json).toEqual({ predictions: { b64: '/wo=' } });
  });
});

test.each([
  [
    'torchserve',
    '/predictions/m',
    'ts_request_sequence_id',
    'ts_request_sequence_id',
    { ts_request_sequence_start: 'true' },
  ],
  [
    'sagemaker',
    '/invocations',
    'x-amzn-sagemaker-session-id',
    'x-amzn-sagemaker-new-session-id',
    { 'x-amzn-sagemaker-session-id': 'NEW_SESSION' },
  ],
])(
  'a %s session stays on the replica that opened it, and is never cached',
  async (type, path, header, replyHeader, opening) => {
    let calls = 0;
    const replica = (name) =>
      startServer(({ method, headers }) =>
        method === 'POST'
          ? { headers: { [replyHeader]: `s${calls}` }, body: { name, calls: ++calls, id: headers[header] } }
          : {},
      );
    const servers = await Promise.all(['a', 'b', 'c'].map(replica));
    const { post } = await startModel({ type, url: servers.map(({ url }) => url) }, { cache: true, batching: true });
    for (let session = 0; session < 8; session++) {
      const first = await post(path, [1], opening);
      const id = first.headers[replyHeader];
      for (const _ of [1, 2])
        expect((await post(path, [1], { [header]: id })).json).toEqual({ name: first.json.name, calls, id });
    }
    expect(calls).toBe(24);
  },
);

test('a model that DJL does not list is not ready', async () => {
  const ready = async (ping) =>
    (await (await start('djl', () => undefined, {}, { documents: { '/ping': ping } })).get('/v2/models/m/ready'))
      .status;
  expect([await ready({ other: { status: 'Healthy' } }), await ready({ 'm:m_1': { status: 'Healthy' } })]).toEqual([
    503, 200,
  ]);
});

test("a Seldon executor's graph is shown, under an ingress prefix too", async () => {
  const node = (name) => ({ inputs: [{ name, datatype: 'FP32', shape: [-1, 2] }], outputs: [] });
  const graph = {
    models: { scale: node('raw'), score: node('scaled') },
    graphinputs: node('raw').inputs,
    graphoutputs: [],
  };
  const { get } = await start('seldon', () => undefined, {}, { documents: { '/api/v1.0/metadata': graph } });
  expect((await get('/seldon/ns/m/api/v1.0/metadata')).json).toMatchObject(graph);
  expect((await get('/api/v1.0/metadata/score')).json).toMatchObject({ name: 'score', ...node('scaled') });
  expect((await get('/seldon/ns/m/ready')).status).toBe(200);
});

test("Triton's config shows that a model takes sequences", async () => {
  const v2 = await startV2(undefined, {
    metadata: DOUBLING_METADATA,
    config: { max_batch_size: 1, sequence_batching: { direct: {} } },
  });
  expect((await (await startModel(v2.backend)).get('/v2/models/m/config')).json.sequence_batching).toEqual({});
});

test.each([
  ['seldon', '/seldon/m/predict', {}, '{"data":{"tensor":{"shape":[2,1],"values":[false,89]}}}'],
  ['seldon', '/seldon/m/predict', { inputs: [{ name: 'x' }] }, '{"jsonData":{"y":[0.1,2]}}'],
])('a %s server gets what would change in binding as it was sent: %s %j %s', async (type, path, model, body) => {
  const documents = { '/api/v1.0/metadata': { name: 'm' } };
  const answer = () => ({ body: { data: { ndarray: [1, 2] } } });
  const gateway = await start(type, answer, { batching: true, ...model }, { documents });
  await gateway.post(path, body, JSON_TYPE);
  expect(gateway.sent()).toEqual([body]);
});

test('frames that MLflow 1 refuses for having three dimensions do not hide among others', async () => {
  const bodies = [['a'], ['a', 'b'], ['c'], ['d', 'e']].map((cell) =>
    JSON.stringify({ columns: ['x'], data: [[cell]] }),
  );
  const answer = ({ json }) => ({ body: json.data.map(() => 1) });
  const gateway = await start('mlflow1', answer, { batching: { maxInFlight: 1 } });
  await Promise.all(bodies.map((body) => gateway.post('/mlflow1/m/invocations', body, JSON_TYPE)));
  expect(gateway.sent().sort()).toEqual(bodies.sort());
});

test.each([
  [1, 3],
  [null, 1],
  ['x', 1],
])('a bridged table that ends in %j goes in %i calls, so that its column keeps one type', async (last, calls) => {
  const answer = ({ json }) => ({ body: { predictions: json.dataframe_split.data.map(() => 0) } });
  const gateway = await start('mlflow', answer, { batching: { maxRows: 4 } });
  const rows = [...Array(9).fill(7), last].map((a) => ({ a, b: 0.5 }));
  expect((await gateway.post('/json/m', rows)).json).toHaveLength(10);
  expect(gateway.sent().filter((text) => JSON.parse(text).dataframe_split.data.length > 1)).toHaveLength(calls);
});
