import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { checkModel } from '../../src/cli/check/model.js';
import { command, saveConfig, tensorgate } from '../support/command.js';
import { ROOT, startGateway } from '../support/gateway.js';
import { openServer, startServer } from '../support/server.js';
import { startV2, tensor } from '../support/v2.js';

const METADATA = {
  inputs: [{ name: 'x', datatype: 'FP32', shape: [-1, -1] }],
  outputs: [{ name: 'y', datatype: 'FP64', shape: [-1] }],
};

const sum = (row) => row.reduce((total, value) => total + value, 0);
const onnx = (name) => ({ type: 'onnx', path: join(ROOT, `test/fixtures/onnx/${name}.onnx`) });

async function check(backend, model = {}, others = {}) {
  const { server } = await startGateway({
    backends: { b: backend },
    models: { m: { backend: 'b', ...model }, ...others },
  });
  return checkModel(server.runtime, server.runtime.deployment.models.get('m'));
}

/** Checks a V2 model that maps a call's rows to one number each. */
async function checkRows(predict, model = {}, options = { metadata: METADATA }) {
  const { backend } = await startV2(({ inputs: [{ data, shape }] }) => {
    const rows = Array.from({ length: shape[0] }, (_, at) => data.slice(at * shape[1], (at + 1) * shape[1]));
    const answers = predict(rows);
    return { outputs: [tensor('y', 'FP64', [answers.length], answers)] };
  }, options);
  return check(backend, model);
}

describe('the batching verdict', () => {
  test('a model of independent rows is safe, and its gain is measured', async () => {
    const report = await checkRows((rows) => rows.map(sum));
    expect(report).toMatchObject({
      ok: true,
      reachable: true,
      signature: { status: 'right' },
      batching: { enabled: false, verdict: 'safe', largestDifference: 0 },
      gain: { rows: 32 },
    });
    expect(report.gain.ratio).toBe(report.gain.aloneMs / report.gain.togetherMs);
  });

  test.each(['batch_norm', 'sorted'])('%s.onnx is unsafe, which fails only with batching on', async (name) => {
    expect(await check(onnx(name))).toMatchObject({ ok: true, batching: { verdict: 'unsafe' }, gain: undefined });
    expect(await check(onnx(name), { batching: true })).toMatchObject({ ok: false, batching: { verdict: 'unsafe' } });
  });

  test('rounding noise passes, and is reported', async () => {
    const { batching } = await checkRows((rows) => rows.map((row) => sum(row) * (1 + 1e-7 * rows.length)));
    expect(batching.verdict).toBe('safe');
    expect(batching.largestDifference).toBeGreaterThan(0);
  });

  test.each([4, 784])('dynamic quantisation of %i features does not', async (width) => {
    const inputs = [{ name: 'x', shape: [-1, width] }];
    const quantised = (rows) => {
      const step = Math.max(...rows.flat()) / 255;
      return rows.map((row) => sum(row.map((value, at) => Math.round(value / step) * step * (-1) ** at)));
    };
    expect((await checkRows(quantised, { inputs })).batching.verdict).toBe('unsafe');
  });

  test.each([
    ['reverses its rows', (rows) => rows.map(sum).reverse()],
    ['answers once for the whole call', (rows) => [sum(rows.flat())]],
    ['changes in large batches only', (rows) => rows.map((row) => sum(row) + Number(rows.length > 16))],
  ])('a model that %s is unsafe', async (_, predict) => {
    expect((await checkRows(predict)).batching.verdict).toBe('unsafe');
  });

  const refuse = () => {
    throw new Error('out of range');
  };
  let calls = 0;
  test.each([
    ['is not deterministic', (rows) => rows.map(() => calls++), 'differently each time'],
    ['gives one answer to all', (rows) => rows.map(() => 1), 'the same answer'],
    ['refuses every row', refuse, 'refused all sample rows: the backend says: out of range'],
    ['refuses batches', (rows) => (rows.length > 1 ? refuse() : rows.map(sum)), 'refused together'],
  ])('a model that %s is untested', async (_, predict, reason) => {
    expect(await checkRows(predict, { batching: true })).toMatchObject({
      ok: true,
      reachable: true,
      batching: { verdict: 'untested', reason: expect.stringContaining(reason) },
    });
  });

  test.each([
    ['tells only large values apart', (rows) => rows.map((row) => Number(row[0] > 3000))],
    ['takes only values up to 1', (rows) => (Math.max(...rows.flat()) > 1 ? refuse() : rows.map(sum))],
  ])('other scales are tried on a model that %s', async (_, predict) => {
    expect((await checkRows(predict)).batching.verdict).toBe('safe');
  });

  test('a cache and a fallback hide nothing', async () => {
    const model = { batching: true, cache: true, fallback: 'spare' };
    expect((await check(onnx('sorted'), model, { spare: { backend: 'b' } })).batching.verdict).toBe('unsafe');
  });

  test("calls keep to the backend's limit", async () => {
    const options = { metadata: METADATA, config: { max_batch_size: 3 } };
    const report = await checkRows((rows) => (rows.length > 3 ? refuse() : rows.map(sum)), {}, options);
    expect(report).toMatchObject({ batching: { verdict: 'safe' }, gain: { rows: 3 } });
  });

  test('rows agree on an input that has no batch axis', async () => {
    const inputs = [...METADATA.inputs, { name: 'temperature', datatype: 'FP32', shape: [2] }];
    const report = await checkRows((rows) => rows.map(sum), {}, { metadata: { ...METADATA, inputs } });
    expect(report.batching.verdict).toBe('safe');
  });

  test('a fixed batch size needs fixedRows', async () => {
    expect(await check(onnx('fixed_batch'))).toMatchObject({
      batching: { verdict: 'impossible' },
      suggestions: [expect.stringContaining('fixedRows: 4')],
    });
    expect((await check(onnx('fixed_batch'), { batching: { fixedRows: 4 } })).batching.verdict).toBe('safe');
  });

  test('padding that never applies is not vouched for', async () => {
    const { batching } = await checkRows((rows) => rows.map(sum), { batching: { padding: { values: { ids: 0 } } } });
    expect(batching).toMatchObject({
      verdict: 'untested',
      reason: expect.stringContaining('no sample row was padded'),
    });
  });

  test.each([{}, { example: { x: [1.5, 2.5, 3.5, 4.5] } }])('padding must not change an answer: %j', async (rest) => {
    const padded = (value) => ({ ...rest, batching: { padding: { values: { x: value }, buckets: [4] } } });
    const sums = (rows) => rows.map(sum);
    expect((await checkRows(sums, padded(0))).batching).toMatchObject({
      verdict: 'safe',
      reason: expect.stringContaining('padded'),
    });
    expect(await checkRows(sums, padded(1))).toMatchObject({
      ok: false,
      batching: { verdict: 'unsafe', reason: 'padding changes its answers' },
    });
  });
});

describe('without a signature', () => {
  const startKserve = async (predict) => {
    const { url } = await startServer((request) =>
      request.method === 'GET' ? {} : { body: { predictions: predict(request.json.instances) } },
    );
    return { type: 'kserve-v1', url };
  };

  test('nothing is called safe until there is an example', async () => {
    expect(await checkRows((rows) => rows.map(sum), {}, {})).toMatchObject({
      reachable: true,
      signature: { status: 'none' },
      batching: { verdict: 'untested' },
      suggestions: [expect.stringContaining('example')],
    });
  });

  test('an example is varied, and its types are suggested', async () => {
    const model = { example: [5.1, 3.5], batching: true };
    const report = await checkRows((rows) => rows.map(sum), model, {});
    expect(report.batching.verdict).toBe('safe');
    expect(report.suggestions).toEqual([
      expect.stringContaining('inputs: [{name: input-0, datatype: FP64, shape: [-1, 2]}]'),
    ]);
    const inputs = [{ name: 'input-0', datatype: 'FP64', shape: [-1, 2] }];
    expect((await checkRows((rows) => rows.map(sum), { ...model, inputs }, {})).suggestions).toEqual([]);
    expect((await checkRows((rows) => rows.map(sum).sort(), model, {})).batching.verdict).toBe('unsafe');
  });

  test('a category in an example is kept', async () => {
    const backend = await startKserve((rows) => rows.map(({ age, city }) => (city === 'Oslo' ? { age } : 'unknown')));
    expect((await check(backend, { example: { age: 41, city: 'Oslo' } })).batching.verdict).toBe('safe');
  });

  test('text is varied where there is nothing else, and free-form answers are compared', async () => {
    const words = (texts) => texts.map((text) => text.split(' '));
    expect((await check(await startKserve(words), { example: 'some text' })).batching.verdict).toBe('safe');
    const sorting = await startKserve((texts) => words(texts.toSorted()));
    expect((await check(sorting, { example: 'some text' })).batching.verdict).toBe('unsafe');
  });

  test('a backend that takes one item per call cannot be batched', async () => {
    const { url } = await startServer(({ text }) => ({ body: text }));
    const report = await check({ type: 'torchserve', url }, { example: [1, 2], batching: true });
    expect(report).toMatchObject({ ok: true, batching: { verdict: 'impossible' } });
  });
});

describe('the signature', () => {
  test.each([
    [{ datatype: 'INT64' }, '"y" is declared INT64, but came as FP64'],
    [{ shape: [-1, 3] }, '"y" is declared [-1,3], but came as [1]'],
    [{ name: 'z' }, 'it declares "z", but gave "y"'],
  ])('is wrong with %j', async (wrong, problem) => {
    const metadata = { ...METADATA, outputs: [{ ...METADATA.outputs[0], ...wrong }] };
    const { signature } = await checkRows((rows) => rows.map(sum), {}, { metadata });
    expect(signature).toEqual({ status: 'wrong', problems: [problem] });
  });
});

describe('reach', () => {
  test.each(['v2', 'mlflow'])('a closed %s port is unreachable', async (type) => {
    const { url, close } = await openServer(() => undefined);
    await close();
    expect(await check({ type, url })).toMatchObject({ ok: false, reachable: false });
  });

  test('so is a model that never answers, or that the server does not have', async () => {
    const stalled = await startV2(() => new Promise(() => {}), { metadata: METADATA });
    expect((await check(stalled.backend, { timeout: '100ms' })).error).toContain('within 100 ms');
    const { url } = await startServer(() => undefined);
    expect((await check({ type: 'v2', url })).reachable).toBe(false);
  });
});

describe('the command', () => {
  const configWith = (batching) =>
    saveConfig({
      backends: { good: onnx('double'), bad: onnx('sorted') },
      models: {
        double: { backend: 'good', batching: true },
        sorted: { backend: 'bad', batching },
        both: { split: { double: 1, sorted: 1 } },
      },
    });

  test('reports on stdout, shows progress on stderr, and fails on an unsafe model with batching on', async () => {
    const { code, stdout, stderr } = await tensorgate('check', '-c', configWith(true));
    expect(stderr).toBe('checking double (1 of 2)\nchecking sorted (2 of 2)\n');
    expect(stdout).toMatch(/^double .*\n {2}reachable +yes\n {2}signature +right\n {2}batching +safe: .*\n {2}gain /);
    expect(stdout).toMatch(/batching +UNSAFE: .*\n.*\n\n2 models: 1 safe, 1 unsafe. Failed: sorted.\n$/);
    expect(code).toBe(1);
  });

  test('has a JSON form, and passes where the unsafe model has batching off', async () => {
    const { code, stdout } = await command('check', '-c', configWith(false), '--json');
    const models = [{ batching: { verdict: 'safe' } }, { batching: { verdict: 'unsafe', enabled: false } }];
    expect(JSON.parse(stdout)).toMatchObject({ ok: true, models });
    expect(code).toBe(0);
  });
});

test.each([
  ['a list of finds', 'detector', true, 'an output does not have one entry per row'],
  [
    'a trimmed embedding',
    'pooled',
    { padding: { values: { x: 0 }, buckets: [4, 16], trim: ['pooled', 'tokens'] } },
    'padding changes',
  ],
])('%s is found unsafe', async (_, name, batching, reason) => {
  expect((await check(onnx(name), { batching })).batching).toMatchObject({
    verdict: 'unsafe',
    reason: expect.stringContaining(reason),
  });
});

test('dates are tried in spellings that a model may read by their company', async () => {
  // As pandas does: one day past the twelfth settles the format of the whole column.
  const hours = ({ inputs: [{ data }] }) => data.map((day) => Date.parse(day.split('/').reverse().join('-')) / 36e5);
  const dayFirst = ({ inputs: [{ data }] }) => data.some((day) => Number(day.slice(0, 2)) > 12);
  const v2 = await startV2((request) => {
    const data = hours(request).map((hour) => (dayFirst(request) ? hour : -hour));
    return { outputs: [{ name: 'y', datatype: 'FP64', shape: [data.length], data }] };
  });
  const { batching } = await check(v2.backend, { batching: true, example: { day: '03/01/2024' } });
  expect(batching).toMatchObject({ verdict: 'unsafe' });
});
