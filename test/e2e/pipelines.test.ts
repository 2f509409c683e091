import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { deferred } from '../../src/core/concurrency.js';
import { command, saveConfig, serveCommand } from '../support/command.js';
import { ROOT, startGateway } from '../support/gateway.js';
import { moduleBackend, spec, withModels } from '../support/modules.js';
import { startServer } from '../support/server.js';
import { EXPECTED, expectClose, FOLDERS } from '../support/text.js';
import { startV2, tensor } from '../support/v2.js';

const IRIS = { type: 'onnx', path: join(ROOT, 'config/models/iris.onnx') };

/** A V2 server whose model maps each value of `x` to one of `y`. */
function startMap(map, datatype = 'FP32') {
  const metadata = { inputs: [spec('x')], outputs: [spec('y', datatype)] };
  const model = async ({ inputs: [x] }, request) => ({
    outputs: [tensor('y', datatype, x.shape, await Promise.all(x.data.map((value) => map(value, request))))],
  });
  return startV2(model, { metadata });
}

const vouched = { outputs: [{ name: 'y', rowAxis: 0 }] };
const seenBy = (server) => server.posts().map(({ json }) => json.inputs?.[0].data ?? json.instances ?? json.inputs);
const step = (model, x, when) => ({ model, inputs: { x }, when });

test('a cascade sends on only the rows that it chooses, over another protocol', async () => {
  const quick = await startMap((x) => x / 10);
  const careful = await startServer(({ method, json }) => ({
    body: method === 'POST' ? { predictions: json.instances.map((x) => -x) } : {},
  }));
  const pipeline = {
    steps: { quick: step('quick', 'input.x'), careful: step('careful', 'input.x', { value: 'quick.y', below: 0.9 }) },
    outputs: { best: ['careful.y', 'quick.y'], second: 'careful.y', x: 'input.x' },
  };
  const backends = { quick: quick.backend, careful: { type: 'kserve-v1', url: careful.url } };
  const models = {
    p: { pipeline },
    careful: { inputs: [spec('x')], outputs: [spec('y', 'FP32', [-1], { rowAxis: 0 })] },
  };
  const gateway = await startGateway(withModels(backends, models, vouched));

  // The float32 nearest to 0.9 is less than 0.9.
  const reply = await gateway.post('/v2/models/p/infer', { inputs: [tensor('x', 'FP32', [4], [20, 1, 9, 2])] });
  expect(reply.json.outputs.map(({ data }) => data)).toEqual([
    [2, -1, 0.9, -2],
    [null, -1, null, -2],
    [20, 1, 9, 2],
  ]);
  expect(reply.headers['server-timing']).toMatch(/step-quick;dur=[\d.]+, step-careful;dur=[\d.]+, total/);
  expect((await gateway.post('/wfpredict/p', { x: 30 })).json).toEqual({ best: 3, second: null, x: 30 });
  expect(seenBy(careful)).toEqual([[1, 2]]);
  const counted = (name, own) => gateway.metric(`tensorgate_step_${name}`, { model: 'p', step: own });
  expect([await counted('rows_total', 'quick'), await counted('rows_total', 'careful')]).toEqual([5, 2]);
  expect([await counted('calls_total', 'quick'), await counted('duration_seconds_count', 'careful')]).toEqual([2, 1]);

  const { inputs, outputs } = (await gateway.get('/v2/models/p')).json;
  expect([inputs, outputs]).toEqual([[spec('x')], [spec('best'), spec('second'), spec('x')]]);
  expect(Object.keys((await gateway.get('/openapi.json')).json.paths).join()).toMatch(/wfpredict\/p/);
  const unknown = { inputs: [tensor('x', 'FP32', [1], [1])], outputs: [{ name: 'z' }] };
  expect((await gateway.post('/v2/models/p/infer', unknown)).status).toBe(400);
});

test("a pipeline's batched answers equal its steps run by hand", async () => {
  const unary = (body) =>
    moduleBackend([spec('x', 'FP64')], [spec('y', 'FP64')], `({ x }) => ({ y: x.data.map(${body}) })`);
  const backends = {
    half: unary('(x) => x / 2'),
    wave: unary('(x) => (x * 7) % 5 + 0'),
    minus: moduleBackend(
      [spec('a', 'FP64'), spec('b', 'FP64')],
      [spec('y', 'FP64')],
      '({ a, b }) => ({ y: a.data.map((x, at) => x - b.data[at]) })',
    ),
  };
  const batching = { maxInFlight: 1 };
  const gateway = await startGateway(withModels(backends));

  const shapes = fc.array(
    fc.record({
      model: fc.constantFrom('half', 'wave', 'minus'),
      sources: fc.array(fc.array(fc.nat(), { minLength: 1, maxLength: 2 }), { minLength: 2, maxLength: 2 }),
      when: fc.option(
        fc.record({
          from: fc.nat(),
          test: fc.constantFrom('below', 'atLeast'),
          limit: fc.integer({ min: -2, max: 4 }),
        }),
        { freq: 2 },
      ),
    }),
    { minLength: 1, maxLength: 5 },
  );
  const requests = fc.array(fc.array(fc.integer({ min: -9, max: 9 }), { minLength: 1, maxLength: 4 }), {
    minLength: 8,
    maxLength: 12,
  });
  const property = fc.asyncProperty(shapes, requests, fc.boolean(), async (shape, calls, merges) => {
    const earlier = (pick, at) => (pick % (at + 1) === at ? 'input.x' : `s${pick % (at + 1)}.y`);
    const steps = shape.map(({ model, sources, when }, at) => {
      const [a, b] = sources.map((picks) => picks.map((pick) => earlier(pick, at)));
      const condition = when ? { value: earlier(when.from, at), [when.test]: when.limit } : undefined;
      return { model, inputs: model === 'minus' ? { a, b } : { x: a }, when: condition };
    });
    const pipeline = {
      steps: Object.fromEntries(steps.map((each, at) => [`s${at}`, each])),
      outputs: { x: 'input.x', ...Object.fromEntries(steps.map((_, at) => [`s${at}`, `s${at}.y`])) },
    };
    await gateway.reload(withModels(backends, { p: { pipeline, batching: merges && batching } }, { batching }));

    const byHand = async (x) => {
      const values = { 'input.x': x };
      for (const [at, { model, inputs, when }] of steps.entries()) {
        const row = Object.entries(inputs).map(([name, list]) => [
          name,
          list.map((each) => values[each]).find((is) => is !== null),
        ]);
        const gate = values[when?.value];
        const runs = !when || (gate !== null && ('below' in when ? gate < when.below : gate >= when.atLeast));
        const isFed = runs && row.every(([, value]) => value !== undefined);
        values[`s${at}.y`] = isFed ? (await gateway.post(`/json/${model}`, Object.fromEntries(row))).json.y : null;
      }
      return { x, ...Object.fromEntries(steps.map((_, at) => [`s${at}`, values[`s${at}.y`]])) };
    };
    const answers = await Promise.all(
      calls.map((rows) =>
        gateway.post(
          '/json/p',
          rows.map((x) => ({ x })),
        ),
      ),
    );
    const known = new Map(await Promise.all([...new Set(calls.flat())].map(async (x) => [x, await byHand(x)])));
    expect(answers.map(({ json }) => json)).toEqual(calls.map((rows) => rows.map((x) => known.get(x))));
  });
  await fc.assert(property, { seed: 17, numRuns: 30 });
  for (const model of ['p', 'minus']) {
    const series = ['count', 'sum'].map((part) => gateway.metric(`tensorgate_batch_rows_${part}`, { model }));
    expect(await series[0]).toBeLessThan(await series[1]);
  }
});

test('steps overlap, and a failure names its step and calls off the others', async () => {
  const [began, closed] = [deferred(), deferred()];
  const stuck = await startMap((_, { socket }) => {
    socket.once('close', closed.resolve);
    began.resolve();
    return new Promise(() => {});
  });
  const failing = await startV2(async () => {
    await began.promise;
    return { status: 400, body: { error: 'too small' } };
  });
  const pipeline = {
    steps: { a: step('stuck', 'input.x'), b: step('failing', 'input.x') },
    outputs: { a: 'a.y', b: 'b.y' },
  };
  const gateway = await startGateway(
    withModels({ stuck: stuck.backend, failing: failing.backend }, { p: { pipeline } }),
  );
  const reply = await gateway.post('/json/p', { x: 1 });
  expect([reply.status, reply.json.error]).toEqual([400, expect.stringMatching(/^step "b": .*too small/)]);
  await closed.promise;
  expect(await gateway.metric('tensorgate_step_calls_total', { step: 'a', code: 499 })).toBe(1);
});

test('one deadline covers all steps, and a full queue refuses instead of waiting', async () => {
  const stuck = await startMap(() => new Promise(() => {}));
  const pipeline = { steps: { a: step('stuck', 'input.x') }, outputs: { y: 'a.y' } };
  const models = { p: { pipeline, timeout: '1s' }, stuck: { maxQueue: 1 } };
  const gateway = await startGateway(withModels({ stuck: stuck.backend }, models));
  const replies = await Promise.all([1, 2].map((x) => gateway.post('/json/p', { x })));
  expect(replies.map(({ status }) => status).sort()).toEqual([503, 504]);
  await expect.poll(() => gateway.metric('tensorgate_requests_in_flight')).toBe(0);
});

test('pipelines nest, and work behind a cache and a split; a header reaches only the step that may see it', async () => {
  const [first, second] = [await startMap((x) => x + 1), await startMap((x) => x * 10)];
  const chain = (a, b) => ({ steps: { a: { model: a }, b: step(b, 'a.y') }, outputs: { y: 'b.y' } });
  const models = {
    inner: { pipeline: chain('first', 'second') },
    outer: { pipeline: chain('inner', 'first'), cache: true },
    both: { split: { outer: 1 } },
  };
  const backends = { first: first.backend, second: { ...second.backend, forwardHeaders: ['x-user'] } };
  const gateway = await startGateway(withModels(backends, models));
  const ask = (user) => gateway.post('/v1/models/both:predict', { inputs: [1] }, { 'x-user': user });
  const replies = [await ask('a'), await ask('a'), await ask('b')];
  expect(replies.map(({ json, headers }) => [json.outputs, headers['x-tensorgate-cache']])).toEqual([
    [[21], 'miss'],
    [[21], 'hit'],
    [[21], 'miss'],
  ]);
  expect(second.posts().map(({ headers }) => headers['x-user'])).toEqual(['a', 'b']);
  expect(first.posts().filter(({ headers }) => headers['x-user'])).toEqual([]);
});

test("a step gets text and images as its own callers' would be prepared", async () => {
  const backends = Object.fromEntries(
    ['embedder', 'pictures'].map((name) => [name, { type: 'onnx', path: join(FOLDERS, name) }]),
  );
  const only = (model, output) => ({ pipeline: { steps: { a: { model } }, outputs: { y: `a.${output}` } } });
  const gateway = await startGateway(
    withModels(backends, { t: only('embedder', 'embedding'), i: only('pictures', 'logits') }),
  );
  const embed = async (model) => (await gateway.post('/v1/embeddings', { model, input: EXPECTED.texts })).json;
  expect({ ...(await embed('t')), model: 'embedder' }).toEqual(await embed('embedder'));
  const photo = readFileSync(join(ROOT, 'config/examples/digits/number.png'));
  const classify = async (model) => (await gateway.post(`/predictions/${model}`, photo)).json;
  expectClose(await classify('i'), await classify('pictures'), 0);
});

test('a request for the second thread passes through the steps too', async () => {
  const backends = {
    twice: moduleBackend([spec('x')], [spec('y')], '({ x }) => ({ y: x.data.map((value) => 2 * value) })'),
  };
  const steps = { a: step('twice', 'input.x'), b: step('twice', 'a.y', { value: 'input.x', equals: 1 }) };
  const gateway = await startGateway(
    withModels(backends, { p: { pipeline: { steps, outputs: { y: ['b.y', 'a.y'] } } } }),
  );
  const x = Array.from({ length: 600_000 }, (_, at) => at % 3);
  const { outputs } = (await gateway.post('/v1/models/p:predict', { inputs: x })).json;
  expect(outputs.every((y, at) => y === [0, 4, 4][at % 3]) && outputs.length).toBe(x.length);
});

const problemsOf = async (lines) => {
  const file = saveConfig(
    `backends: { iris: ${JSON.stringify(IRIS)} }\nmodels:\n  iris: { backend: iris }\n${lines.join('\n')}\n`,
  );
  const { code, stderr } = await command('validate', '--config', file);
  expect(code).toBe(1);
  return stderr
    .trim()
    .split('\n')
    .map((line) => line.replace(/^\S+yaml:(\d+):\d+ \S+/, '$1'));
};

test('validate reports bad references with their lines', async () => {
  const lines = [
    '  p:',
    '    pipeline:',
    '      steps:',
    '        a: { model: irsi, inputs: { X: b.y } }',
    '        b: { model: iris, inputs: { X: a.y }, when: c.ok }',
    '        input: { model: p }',
    '      outputs: { y: a }',
  ];
  expect(await problemsOf(lines)).toEqual([
    '7 no model "irsi"; did you mean "iris"?',
    '8 this makes a cycle: a > b > a',
    expect.stringMatching(/^8 no step "c"/),
    expect.stringMatching(/^9 "input" stands for the request/),
    '9 this makes a cycle: p > p',
    expect.stringMatching(/^10 expected input.NAME or STEP.OUTPUT/),
  ]);
});

test('validate reports what the signatures rule out', async () => {
  const lines = [
    '  p:',
    '    pipeline:',
    '      steps:',
    '        a: { model: iris }',
    '        b: { model: iris, inputs: { X: a.output_probability } }',
    '        c: { model: iris, inputs: { X: input.X, Y: input.X } }',
    '        d: { model: iris, when: a.output_label }',
    '        e: { model: iris, when: { value: a.output_probability, below: 1 } }',
    '      outputs:',
    '        x: [b.output_label, c.output_probability]',
    '        y: [d.output_labels, e.output_label]',
  ];
  expect(await problemsOf(lines)).toEqual([
    '8 a.output_probability is FP32 [-1,3], but "iris" takes FP32 [-1,4]',
    expect.stringMatching(/^9 "iris" has no input "Y"/),
    '10 a.output_label is INT64, which cannot be compared with true',
    '11 a.output_probability has shape [-1,3], but `when` needs one value per row',
    '13 this is FP32 [-1,3], but b.output_label is INT64 [-1]',
    '14 "iris" has no output "output_labels"; did you mean "output_label"?',
  ]);
});

test('check tries a pipeline as a whole', async () => {
  const centred = moduleBackend(
    [spec('x')],
    [spec('y')],
    '({ x }) => ({ y: x.data.map((value) => value - x.data[0] / 2) })',
  );
  const only = (model, output) => ({
    batching: true,
    pipeline: { steps: { a: { model } }, outputs: { y: `a.${output}` } },
  });
  const config = withModels(
    { iris: IRIS, centred },
    { good: only('iris', 'output_probability'), bad: only('centred', 'y') },
  );
  const { models } = JSON.parse((await command('check', '--json', '--config', saveConfig(config))).stdout);
  expect(models.slice(0, 2).map(({ model, batching }) => [model, batching.verdict])).toEqual([
    ['good', 'safe'],
    ['bad', 'unsafe'],
  ]);
});

test('the example that detects, crops and classifies reads its picture', async () => {
  const folder = join(ROOT, 'config/examples/digits');
  const gateway = await serveCommand(['--config', join(folder, 'gateway.yaml')]);
  const picture = readFileSync(join(folder, 'number.png'));
  expect((await gateway.send('PUT', '/predictions/number', picture)).text).toBe('4076');
  const instances = [1, 2].map(() => ({ b64: picture.toString('base64') }));
  expect((await gateway.post('/v1/models/number:predict', { instances })).json.predictions).toEqual(['4076', '4076']);
});

test('the rows that an inner pipeline passed over are absent in the outer one too', async () => {
  const [ten, next] = [await startMap((x) => 10 * x), await startMap((x) => x + 1)];
  const inner = { steps: { a: step('ten', 'input.x', { value: 'input.x', atLeast: 0 }) }, outputs: { y: 'a.y' } };
  const outer = { steps: { o: { model: 'inner' }, n: step('next', 'o.y') }, outputs: { y: ['n.y', 'input.x'] } };
  const models = { inner: { pipeline: inner }, outer: { pipeline: outer } };
  const gateway = await startGateway(withModels({ ten: ten.backend, next: next.backend }, models, vouched));
  expect((await gateway.post('/json/outer', [{ x: -1 }, { x: 4 }])).json).toEqual([{ y: -1 }, { y: 41 }]);
  expect((await gateway.post('/json/outer', { x: -2 })).json).toEqual({ y: -2 });
  expect(seenBy(next)).toEqual([[40]]);
});

test('a matrix feeds a table by position, and columns make a table for a model without a signature', async () => {
  const mlflow = await startServer(({ method }) => ({ body: method === 'POST' ? { predictions: [7] } : '' }));
  const backend = { type: 'mlflow', url: mlflow.url };
  const steps = {
    a: { model: 'typed', inputs: { X: 'input.X' } },
    b: { model: 'bare', inputs: { p: 'a.predictions', q: 'a.predictions' } },
  };
  const models = {
    typed: { inputs: [spec('u'), spec('v')] },
    p: { pipeline: { steps, outputs: { y: 'b.predictions' } } },
  };
  const gateway = await startGateway(withModels({ typed: backend, bare: backend }, models));
  expect((await gateway.post('/json/p', { X: [1, 2] })).json).toEqual({ y: 7 });
  expect(mlflow.posts().map(({ json }) => json.dataframe_split)).toMatchObject([
    { columns: ['u', 'v'], data: [[1, 2]] },
    { columns: ['p', 'q'], data: [[7, 7]] },
  ]);
});

test("a request's rows cannot choose among a detector's finds, and every faulty pipeline is reported", async () => {
  const backends = {
    find: moduleBackend([spec('x')], [spec('y', 'FP32', [-1], { rowAxis: 'none' })], '({ x }) => ({ y: x })'),
  };
  const pipeline = {
    steps: { f: { model: 'find' }, g: step('find', 'f.y', { value: 'input.x', below: 1 }) },
    outputs: { y: 'g.y' },
  };
  await expect(startGateway(withModels(backends, { p: { pipeline }, q: { pipeline } }))).rejects.toThrow(
    /models.p.*f.y has no entry per row.*\nmodels.q/,
  );
});
