import fc from 'fast-check';
import { expect, test } from 'vitest';
import { FakeClock } from '../../../test/support/clock.js';
import { Cancellation } from '../../core/cancellation.js';
import { allocate, DATATYPES } from '../../core/datatype.js';
import { GatewayError } from '../../core/errors.js';
import { JsonNumber } from '../../core/json.js';
import { Account, Budget } from '../../core/memory/budget.js';
import { rawOf } from '../../core/raw.js';
import { sliceRows } from '../../core/rows.js';
import { NO_SIGNATURE } from '../../core/signature.js';
import { Batcher } from './batcher.js';
import { AdaptivePolicy } from './controller/adaptive.js';
import { cut } from './cut.js';

const POISON = 99;

function tensorOf(name, datatype, shape, values) {
  if (datatype === 'BYTES') return { name, datatype, shape, data: values.map((value) => Buffer.from(`${value}`)) };
  const data = allocate(datatype, values.length);
  data.set(datatype.endsWith('INT64') ? values.map(BigInt) : values);
  return { name, datatype, shape, data };
}

const valuesOf = ({ data }) => Array.from(data, Number);

function requestOf(input, rest = {}) {
  return { model: 'm', operation: 'predict', signature: NO_SIGNATURE, inputs: [input], ...rest };
}

function contextOf() {
  const trace = { requestId: 'r' };
  return {
    cancellation: new Cancellation(),
    memory: new Account(new Budget(Infinity)),
    deadline: Infinity,
    header: () => undefined,
    forwarded: {},
    scope: '',
    trace,
  };
}

function setUp(model, { maxRows = 256, maxInFlight = 1 } = {}) {
  const clock = new FakeClock();
  const calls = [];
  const backend = async (request, context) => {
    calls.push({ request, context });
    await clock.sleep(5);
    return model(request);
  };
  const limits = { maxRows, maxBytes: Infinity };
  const policy = new AdaptivePolicy({ maxWaitMs: 20, maxInFlight });
  const observer = { sending: () => undefined, queued: () => {}, paused: () => {} };
  const batcher = new Batcher({ ...limits, maxInFlight, policy, observer, clock });
  return { clock, calls, submit: cut(limits)(batcher.layer(backend)) };
}

/** Models that keep their rows apart, and models that do not in every way that a reply's shape can show. */
const MODELS = {
  echo: (x) => [{ ...x, name: 'y' }],
  twoOutputs: (x) => [{ ...x, name: 'y' }, tensorOf('z', 'INT32', [x.shape[0]], Array(x.shape[0]).fill(7))],
  total: (x) => [tensorOf('y', 'FP64', [1], [valuesOf(x).reduce((a, b) => a + b, 0)])],
  transposed: (x) => [{ ...x, name: 'y', shape: [1, x.data.length] }],
  constantList: (x) => [{ ...x, name: 'y' }, tensorOf('classes', 'INT32', [3], [1, 2, 3])],
  firstRow: (x) => [{ ...sliceRows(x, 0, 1), name: 'y' }],
  nothing: () => [],
};

function modelOf(kind, code) {
  return ({ inputs: [x], parameters }) => {
    if (valuesOf(x).includes(POISON)) throw new GatewayError(code, `bad: ${valuesOf(x)}`, { origin: 'upstream' });
    return { outputs: MODELS[kind](x), parameters };
  };
}

const caller = fc.record({
  datatype: fc.oneof(
    { weight: 4, arbitrary: fc.constant('FP32') },
    fc.constantFrom(...DATATYPES.filter((d) => d !== 'BOOL')),
  ),
  rows: fc.integer({ min: 1, max: 7 }),
  trailing: fc.constantFrom([], [], [2], [2], [3], [1, 2]),
  scale: fc.constantFrom(undefined, undefined, undefined, '2'),
  poisoned: fc.integer({ min: 0, max: 7 }).map((roll) => roll === 0),
  delay: fc.constantFrom(0, 0, 0, 3, 9),
});

async function outcomeOf(run) {
  try {
    const { outputs, parameters } = await run();
    return {
      parameters,
      outputs: outputs.map((output) => [output.name, output.datatype, output.shape, rawOf(output).toString('hex')]),
    };
  } catch ({ code, message }) {
    return { code, values: message.slice('bad: '.length).split(',').map(Number) };
  }
}

test('every caller gets exactly its solo answer, for any mix of shapes, datatypes and failures', async () => {
  let shared = 0;
  const property = fc.asyncProperty(
    fc.array(caller, { minLength: 2, maxLength: 24, size: 'max' }),
    fc.constantFrom('echo', 'echo', ...Object.keys(MODELS)),
    fc.constantFrom('bad_request', 'model_failed', 'not_found', 'unavailable', 'unreachable', 'deadline'),
    fc.record({ maxRows: fc.constantFrom(2, 3, 4, 16, 256), maxInFlight: fc.constantFrom(1, 4) }),
    async (callers, kind, code, options) => {
      const model = modelOf(kind, code);
      const { clock, calls, submit } = setUp(model, options);
      const requests = callers.map(({ datatype, rows, trailing, scale, poisoned }, who) => {
        const count = trailing.reduce((a, b) => a * b, rows);
        const values = Array.from({ length: count }, (_, at) =>
          poisoned && at === count - 1 ? POISON : 4 * who + (at % 3),
        );
        const parameters = scale && new Map([['scale', new JsonNumber(scale)]]);
        return requestOf(tensorOf('x', datatype, [rows, ...trailing], values), { parameters });
      });
      const batched = requests.map((request, who) =>
        outcomeOf(() => clock.sleep(callers[who].delay).then(() => submit(request, contextOf()))),
      );
      await clock.advance(10_000);
      for (const [who, request] of requests.entries()) {
        const [got, alone] = [await batched[who], await outcomeOf(() => model(request))];
        if (!alone.code) expect(got).toEqual(alone);
        // The error of a request that was cut up quotes one piece of it.
        else expect([got.code, got.values.filter((value) => !alone.values.includes(value))]).toEqual([code, []]);
      }
      if (calls.some(({ context }) => context.trace.requestId !== 'r')) shared++;
    },
  );
  await fc.assert(property, { seed: 20_261_225, numRuns: 400 });
  expect(shared).toBeGreaterThan(50);
});

const SIGNATURE = { inputs: [{ name: 'x', shape: [-1, -1] }], outputs: [{ rowAxis: 0, name: 'y', shape: [-1, -1] }] };
const rowOf = (...values) => requestOf(tensorOf('x', 'FP32', [1, values.length], values), { signature: SIGNATURE });
const echo = modelOf('echo', 'bad_request');
const sent = (calls) => calls.map(({ request }) => valuesOf(request.inputs[0]));

test('an idle model sends a request without waiting', async () => {
  const { clock, calls, submit } = setUp(echo);
  submit(rowOf(1), contextOf());
  await clock.advance(0);
  expect(sent(calls)).toEqual([[1]]);
});

test('drops a cancelled caller from the batch before it is sent', async () => {
  const { clock, calls, submit } = setUp(echo);
  submit(rowOf(0), contextOf());
  await clock.advance(1);
  const contexts = [contextOf(), contextOf(), contextOf()];
  const answers = Promise.allSettled(contexts.map((context, at) => submit(rowOf(at + 1), context)));
  contexts[1].cancellation.cancel(new GatewayError('deadline', 'too late'));
  await clock.advance(100);
  expect(sent(calls)).toEqual([[0], [1, 3]]);
  expect((await answers).map(({ reason }) => reason?.code)).toEqual([undefined, 'deadline', undefined]);
});

test('calls off a shared call only when its last member has gone', async () => {
  const { clock, calls, submit } = setUp(echo);
  const contexts = [contextOf(), contextOf()];
  Promise.allSettled(contexts.map((context, at) => submit(rowOf(at), context)));
  await clock.advance(1);
  contexts[0].cancellation.cancel(new GatewayError('cancelled', 'gone'));
  expect(calls[0].context.cancellation.reason).toBeUndefined();
  contexts[1].cancellation.cancel(new GatewayError('cancelled', 'gone'));
  expect(calls[0].context.cancellation.reason.code).toBe('cancelled');
});

test('a rare shape is served in its turn while a common one keeps arriving', async () => {
  const { clock, calls, submit } = setUp(echo, { maxRows: 4 });
  for (let at = 0; at < 60; at++) {
    submit(at === 10 ? rowOf(7, 7, 7) : rowOf(at), contextOf());
    await clock.advance(1);
  }
  await clock.advance(1000);
  const order = sent(calls);
  const before = order.slice(
    0,
    order.findIndex((values) => values.join() === '7,7,7'),
  );
  expect(Math.max(...before.flat())).toBeLessThan(14);
});

test.each([
  ['other dimensions that vary', 'wider', [[1, 2, 3]]],
  ['one mismatch of rows, never', 'total', [[1], [2], [3]]],
])('batches again once a pause is over: after %s', async (_, first, later) => {
  let kind = 'echo';
  const wider = ({ inputs: [x] }) => ({
    outputs: [tensorOf('y', 'FP32', [x.shape[0], x.shape[0]], Array(x.shape[0] ** 2).fill(1))],
  });
  const { clock, calls, submit } = setUp((request) =>
    kind === 'wider' ? wider(request) : modelOf(kind, 'bad_request')(request),
  );
  submit(rowOf(0), contextOf());
  await clock.advance(100);
  kind = first;
  const threeRows = async () => {
    calls.length = 0;
    for (const value of [1, 2, 3]) submit(rowOf(value), contextOf());
    await clock.advance(100);
    return sent(calls);
  };
  expect(await threeRows()).toEqual([[1, 2, 3], [1], [2], [3]]);
  kind = 'echo';
  expect(await threeRows()).toEqual([[1], [2], [3]]);
  await clock.advance(60_000);
  expect(await threeRows()).toEqual(later);
});

test('halves the size after a call that timed out', async () => {
  const { clock, calls, submit } = setUp(echo);
  const send = () =>
    Array.from({ length: 10 }, contextOf).map((context, at) => ({
      context,
      answer: submit(rowOf(at), context).catch(() => {}),
    }));
  const late = send();
  await clock.advance(1);
  // The backend of these tests ignores a cancellation, so it fails by itself.
  calls[0].request.inputs[0].data[0] = POISON;
  for (const { context } of late) context.cancellation.cancel(new GatewayError('deadline', 'too late'));
  await clock.advance(100);
  send();
  await clock.advance(100);
  expect(sent(calls).map(({ length }) => length)).toEqual([10, 5, 5]);
});

test('holds nobody behind the first call of a model whose outputs are unknown', async () => {
  const { clock, calls, submit } = setUp(echo, { maxInFlight: 256 });
  for (const value of [1, 2, 3]) submit(requestOf(tensorOf('x', 'FP32', [1], [value])), contextOf());
  await clock.advance(1);
  expect(sent(calls)).toEqual([[1], [2], [3]]);
});
