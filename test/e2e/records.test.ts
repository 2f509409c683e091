import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { ServerResponse } from 'node:http';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { CaptureFiles } from '../../src/model/records/capture-files.js';
import { Monitor } from '../../src/model/records/monitor.js';
import { linesIn, textIn } from '../support/captures.js';
import { command, saveConfig, scratchFolder } from '../support/command.js';
import { ROOT, startGateway, startModel } from '../support/gateway.js';
import { eventually } from '../support/grpc.js';
import { withModels } from '../support/modules.js';
import { startServer } from '../support/server.js';
import { DOUBLING_METADATA, doubling, rowsRequest, startV2, tensor } from '../support/v2.js';

const IRIS = { type: 'onnx', path: join(ROOT, 'config/models/iris.onnx') };
const IDENTITY = `sha256:${createHash('sha256').update(readFileSync(IRIS.path)).digest('hex')}`;
const INPUTS = [{ name: 'X', columns: ['a', 'b', 'c', 'd'] }];

test('a capture has the requests of any protocol, with no credentials, and score reads it', async () => {
  const path = join(scratchFolder(), 'new/folder');
  const model = { inputs: INPUTS, defaultOutputs: ['output_label'] };
  const gateway = await startModel(IRIS, { ...model, capture: { path } }, { auth: { keys: [{ key: 'sesame' }] } });
  const post = (id, route, body, headers) =>
    gateway.post(route, body, { 'x-request-id': id, 'x-api-key': 'sesame', ...headers });
  await post('json', '/json/m', { d: 2.3, c: 5.2, b: 3, a: 6.7 });
  await post('csv', '/invocations', 'a,b,c,d\n5.1,3.5,1.4,0.2\n5.9,3,4.2,1.5\n', { 'content-type': 'text/csv' });
  await post('tf', '/v1/models/m:predict', '{"instances": [[5.1, 3.5, 1.4, 0.2], [NaN, 0, 0, 0]]}');
  await post('bad', '/json/m', { a: 1 });
  await post('unread', '/json/m', '{');
  await eventually(() => gateway.metric('tensorgate_records_dropped_total', { reason: 'unreadable' })).toBe(1);
  await gateway.server.close();

  const lines = linesIn(path);
  expect(lines.map(({ id, status }) => `${id} ${status}`)).toEqual(['json 200', 'csv 200', 'tf 200', 'bad 400']);
  expect(lines[0]).toMatchObject({ tensorgateCapture: 1, model: 'm', identity: IDENTITY, outputs: [{ data: [2] }] });
  expect(Math.abs(Date.parse(lines[0].time) - Date.now())).toBeLessThan(600_000);
  expect(textIn(path)).not.toContain('sesame');

  const output = join(scratchFolder(), 'out.csv');
  const config = saveConfig(withModels({ m: IRIS }, { m: { ...model, capture: { path } } }));
  const { stderr } = await command('score', '-c', config, '--model', 'm', path, '-o', output, '--keep', 'id');
  expect(readFileSync(output, 'utf8')).toBe(
    `id,output_label\njson,2\ncsv,0\ncsv,1\ntf,0\ntf,${lines[2].outputs[0].data[1]}\n`,
  );
  expect(stderr).toMatch(/1 rejected row .*row 6: missing column/);
  expect(linesIn(path)).toHaveLength(4);
});

test.each([
  ['/json/m', (rows) => ({ X: rows })],
  ['/predictions/m', (rows) => ({ X: rows })],
  ['/predictions/m', (rows) => rows],
])('what %s takes for one item is captured with the rows that the model saw', async (route, bodyOf) => {
  const path = scratchFolder();
  const gateway = await startModel(IRIS, { capture: { path } });
  const row = [5.1, 3.5, 1.4, 0.2];
  for (const rows of [row, [row], [row, row]]) expect((await gateway.post(route, bodyOf(rows))).status).toBe(200);
  await gateway.server.close();
  expect(linesIn(path).map(({ inputs }) => inputs[0].shape.join())).toEqual(['1,4', '1,4', '2,4']);
});

test.each([
  [200, [5.1, 3.5, 1.4, 0.2]],
  [400, [5.1]],
])('a reply of %i has been sent before its line is written', async (status, row) => {
  const gateway = await startModel(IRIS, { batching: true, capture: { path: scratchFolder() } });
  const spies = [vi.spyOn(ServerResponse.prototype, 'end'), vi.spyOn(CaptureFiles.prototype, 'add')];
  onTestFinished(() => vi.restoreAllMocks());
  expect((await gateway.post('/v1/models/m:predict', { instances: [row] })).status).toBe(status);
  await gateway.server.close();
  const [sent, written] = spies.map(({ mock }) => mock.invocationCallOrder[0]);
  expect(sent).toBeLessThan(written);
});

test("the files stay within their cap, and only the model's own are removed", async () => {
  const path = scratchFolder();
  writeFileSync(join(path, 'm-notes.jsonl'), '{}\n');
  const gateway = await startModel((await startV2()).backend, { capture: { path, maxSize: 16_000 } });
  for (let x = 0; x < 150; x++) await gateway.post('/v2/models/m/infer', rowsRequest([[x]]));
  await gateway.server.close();
  const kept = linesIn(path).flatMap(({ inputs }) => inputs?.[0].data ?? []);
  expect(kept).toEqual(Array.from(kept, (_, at) => 150 - kept.length + at));
  const size = readdirSync(path).reduce((sum, name) => sum + statSync(join(path, name)).size, 0);
  expect(size > 10_000 && size <= 16_003).toBe(true);
  expect(readdirSync(path)).toContain('m-notes.jsonl');
});

test.each([
  ['v2', 'org.kubeflow', { inputs: [tensor('x', 'FP32', [1, 2], [1, 2])] }, { outputs: [{ data: [2, 4] }] }],
  ['kserve-v1', 'org.kubeflow', { instances: [[1, 2]] }, { predictions: [[2, 4]] }],
  ['seldon', 'io.seldon', { data: { ndarray: [[1, 2]] } }, { data: { ndarray: [[2, 4]] } }],
])('events are posted in the form of %s', async (protocol, prefix, request, response) => {
  const sink = await startServer(() => ({}));
  const gateway = await startModel((await startV2()).backend, { capture: { url: sink.url, protocol } });
  await gateway.post('/v2/models/m/infer', rowsRequest([[1, 2]]), { 'x-request-id': 'r1' });
  await gateway.server.close();
  const events = sink.posts().sort((a, b) => a.headers['ce-type'].localeCompare(b.headers['ce-type']));
  const headers = (kind) => ({
    'ce-specversion': '1.0',
    'ce-type': `${prefix}.serving.inference.${kind}`,
    'ce-requestid': 'r1',
  });
  expect(events).toMatchObject([
    { headers: headers('request'), json: request },
    { headers: headers('response'), json: response },
  ]);
  expect(new Set(events.map((event) => event.headers['ce-id'])).size).toBe(protocol === 'seldon' ? 2 : 1);
});

test('a monitor gets whole windows in one column order, and its answer becomes metrics', async () => {
  const detector = await startV2(() => ({
    outputs: [
      tensor('is_drift', 'INT64', [1, 1], [1]),
      tensor('distance', 'FP32', [1, 4], [0, 0.5, 0, 0]),
      tensor('score', 'FP32', [3], [1, 2, 6]),
    ],
  }));
  const models = { iris: { inputs: INPUTS, monitor: { model: 'drift', rows: 3 } } };
  const gateway = await startGateway(withModels({ iris: IRIS, drift: detector.backend }, models));
  await gateway.post('/json/iris', { d: 4, c: 3, b: 2, a: 1 });
  await gateway.post('/json/iris', { a: 'refused' });
  await gateway.post('/v1/models/iris:predict', { instances: [5, 6, 7].map((x) => [x, x, x, x]) });
  const read = (output, feature) => gateway.metric('tensorgate_monitor_value', { model: 'iris', output, feature });
  await eventually(() => read('is_drift', '')).toBe(1);
  expect([await read('distance', 'b'), await read('score', '')]).toEqual([0.5, 3]);
  expect(detector.posts().map(({ json }) => json.inputs[0].data)).toEqual([[1, 2, 3, 4, 5, 5, 5, 5, 6, 6, 6, 6]]);
});

/** Posts rows whose text is null in every other call, to a model without a signature that `drift` watches. */
async function watchText(drift) {
  const model = await startServer(() => ({ body: { predictions: [1] } }));
  const detector = await startV2(() => ({ outputs: [tensor('distance', 'FP64', [1, 2], [0.25, 0.75])] }));
  const backends = { m: { type: 'kserve-v1', url: model.url }, drift: detector.backend };
  const gateway = await startGateway(withModels(backends, { m: { monitor: { model: 'drift', rows: 4 } }, drift }));
  for (const [x, note] of [null, 'secret', null, 'secret'].entries())
    await gateway.post('/mlflow/m/invocations', { dataframe_records: [{ x, note, y: 0.5 }] });
  return { gateway, detector };
}

test('a detector that names its columns gets those alone, of every row in turn', async () => {
  const inputs = [{ name: 'X', datatype: 'FP64', shape: [-1, 2], columns: ['x', 'y'] }];
  const { detector, gateway } = await watchText({ inputs, extraColumns: 'ignore' });
  const windows = () => detector.posts().map(({ json }) => json.inputs[0].data);
  await eventually(windows).toEqual([[0, 0.5, 1, 0.5, 2, 0.5, 3, 0.5]]);
  const metrics = async () => (await fetch(`${gateway.url}/metrics`)).text();
  await eventually(metrics).toMatch(/feature="x"} 0.25\n.*feature="y"} 0.75/);
});

test('a window that its detector cannot take is logged by its form, and not its values', async () => {
  const { gateway } = await watchText({ inputs: [{ name: 'X', datatype: 'FP64', shape: [-1, 3] }] });
  const causes = () => gateway.logs.filter(({ sink }) => sink === 'monitor').map(({ cause }) => cause);
  await eventually(causes).toEqual([
    'bad_request, for a window of "note" BYTES [4] with nulls, "x" FP64 [4], "y" FP64 [4]',
  ]);
});

test.each([
  ['large rows end a window early', [[2 ** 20, 9]], [8, 2 ** 20]],
  ['rare layouts give way to a common one', [...[2, 3, 4, 5, 6, 7, 8, 9].map((width) => [width, 1]), [1, 20]], [20, 1]],
])('in a monitor, %s', async (_, calls, shape) => {
  const shapes = [];
  const service = async ({ payload }) => ({ outputs: [], noted: shapes.push((await payload()).inputs[0].shape) });
  const { env } = (await startModel((await startV2()).backend)).server.runtime;
  const monitor = new Monitor('m', 20, { signature: async () => ({ inputs: [] }), service }, env);
  for (const [width, count] of calls) {
    const row = { name: 'x', datatype: 'FP32', shape: [1, width], data: new Float32Array(width) };
    for (let call = 0; call < count; call++) monitor.add({ inputs: [row], features: [] });
  }
  await eventually(() => shapes).toEqual([shape]);
});

test.each([false, true])("the shadow's report has values only with a capture: %s", async (isCaptured) => {
  const other = ({ inputs: [x] }) => {
    if (x.data[0] === 777) throw new Error('cannot take 777');
    return doubling({ inputs: [{ ...x, data: x.data.map((value) => (value === 333 ? 334 : value)) }] });
  };
  const backends = { a: (await startV2()).backend, b: (await startV2(other)).backend };
  const a = { shadow: { model: 'b' }, capture: isCaptured ? { path: scratchFolder() } : undefined };
  const gateway = await startGateway(withModels(backends, { a }));
  await gateway.post('/v2/models/a/infer', rowsRequest([[1], [333]]), { 'x-request-id': 'first' });
  await gateway.post('/v2/models/a/infer', rowsRequest([[777]]), { 'x-request-id': 'second' });
  const report = async () => (await gateway.get('/ui/api/models/a/shadow')).json;
  await eventually(report).toMatchObject({
    agree: 1,
    disagree: 1,
    errors: 1,
    worst: [{ id: 'first', row: 2, output: 'y', difference: 2 }],
    causes: [{ model: 'b', status: 502, first: { id: 'second' } }],
  });
  const { worst, causes } = await report();
  expect([worst[0].values, causes[0].message]).toEqual(
    isCaptured ? [['666.0', '668.0'], expect.stringContaining('777')] : [undefined, 'model_failed'],
  );
});

test("a capture has the status that its caller got, where that is the backend's own", async () => {
  const { backend } = await startV2(() => Promise.reject(new Error('no')));
  const path = scratchFolder();
  const gateway = await startGateway(withModels({ m: backend }, { m: { backend: 'm', capture: { path } } }));
  const replies = [
    await gateway.post('/v2/models/m/infer', rowsRequest([[1]])),
    await gateway.post('/v1/models/m:predict', { instances: [[1]] }),
  ];
  await gateway.server.close();
  expect([...replies, ...linesIn(path)].map(({ status }) => status)).toEqual([500, 502, 500, 502]);
});

test('requests, errors and time are counted for the model that answered', async () => {
  const [up, down] = [await startV2(), await startV2(() => Promise.reject(new Error('no')))];
  const models = { both: { split: { up: 1, down: 1 } }, safe: { backend: 'down', fallback: 'up' } };
  const draws = [0.1, 0.9, 0.9];
  const gateway = await startGateway(withModels({ up: up.backend, down: down.backend }, models), {
    random: () => draws.shift(),
  });
  for (const model of ['both', 'both', 'both', 'safe'])
    await gateway.post(`/v2/models/${model}/infer`, rowsRequest([[1]]));
  const served = (model, served_by, code) =>
    gateway.metric('tensorgate_served_requests_total', { model, served_by, code });
  expect([await served('both', 'up', 200), await served('both', 'down', 500), await served('safe', 'up', 200)]).toEqual(
    [1, 2, 1],
  );
  expect(await gateway.metric('tensorgate_served_duration_seconds_count', { served_by: 'up' })).toBe(2);
  expect(await gateway.metric('tensorgate_requests_total', { model: 'up' })).toBe(0);
});

test("a local model's identity is the hash of its file, and a reload tells of a new signature", async () => {
  const gateway = await startModel(IRIS, {}, { log: { access: true } });
  await gateway.post('/json/m', { X: [1, 2, 3, 4] });
  expect((await gateway.get('/v2/models/m')).json.properties).toEqual({ identity: IDENTITY });
  expect(gateway.logs.filter(({ identity }) => identity === IDENTITY).map(({ msg }) => msg)).toEqual(['request']);
  const changes = () => gateway.metric('tensorgate_signature_changes_total');
  await gateway.reload(withModels({ m: IRIS }, { m: { batching: true } }));
  expect(await changes()).toBe(0);
  await gateway.reload(withModels({ m: IRIS, other: IRIS }));
  expect(gateway.logs.at(-1)).toMatchObject({ msg: 'model loaded', model: 'other', identity: IDENTITY });
  await gateway.reload(withModels({ m: (await startV2()).backend }, { m: DOUBLING_METADATA }));
  expect(await changes()).toBe(1);
  expect(gateway.logs.at(-1)).toMatchObject({
    model: 'm',
    was: expect.stringMatching(/^X FP32 \[-1,4\] > /),
    is: 'x FP32 [-1,-1] > y FP32 [-1,-1]',
  });
});
