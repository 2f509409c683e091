import { beforeAll, describe, expect, test } from 'vitest';
import { BACKENDS } from './backends.js';
import { CASES } from './cases.js';
import { CLIENTS } from './clients.js';
import { fromLists } from './columns.js';
import { mapCells, typed } from './model.js';
import {
  answerOf,
  assertError,
  BATCHING,
  CROWDS,
  call,
  freshRows,
  openBackend,
  openBothPorts,
  runAlone,
  runBatched,
} from './run.js';

describe.each(Object.keys(BACKENDS))('every frontend to %s', (backend) => {
  const setups = CASES.flatMap((kase) => {
    const signed = { name: `${kase.id}-signed`, kase, signed: true };
    const unsigned = { name: `${kase.id}-unsigned`, kase, signed: false };
    return kase.needsSignature || BACKENDS[backend].signature === 'always' ? [signed] : [signed, unsigned];
  });
  let opened: Awaited<ReturnType<typeof openBackend>>;
  beforeAll(async () => {
    opened = await openBackend(backend, setups);
    return opened.close;
  });

  test.each(setups)('$name', async (setup) => {
    const runs = opened.runsOf(setup);
    expect(await runAlone(runs)).toEqual([]);
    expect(await runBatched(runs)).toEqual([]);
  });
});

describe('every frontend to onnx', () => {
  const FIXTURES = [
    { id: 'floats', file: 'double', output: 'y', expected: (cell) => 2 * cell },
    { id: 'strings', file: 'text', output: 'echo', expected: (cell) => cell },
  ];
  let gateway: Awaited<ReturnType<typeof openBothPorts>>;
  beforeAll(async () => {
    const config = { backends: {}, models: {} };
    for (const { id, file } of FIXTURES) {
      config.backends[id] = { type: 'onnx', path: `test/fixtures/onnx/${file}.onnx`, intraOpThreads: 1 };
      config.models[id] = { backend: id };
      config.models[`${id}-batched`] = { backend: id, batching: BATCHING };
    }
    gateway = await openBothPorts(config);
    return gateway.close;
  });

  describe.each(Object.keys(CLIENTS))('from %s', (frontend) => {
    test.each(FIXTURES)('$id, alone and batched', async ({ id, output, expected }) => {
      const kase = CASES.find((each) => each.id === id);
      async function send(model) {
        const rows = freshRows(frontend, kase);
        const { outputs, message } = await call({ gateway, frontend }, model, kase, rows);
        expect(message).toBeUndefined();
        const sent = typed(kase.inputs, Object.values(fromLists(rows)));
        const answer = answerOf({ frontend, kase }, [outputs[output] ?? outputs['']]);
        expect(answer).toEqual(mapCells(kase.outputs, sent, (_, cell) => expected(cell)));
      }
      await send(id);

      const model = `${id}-batched`;
      const calls = () => gateway.metric('tensorgate_batch_rows_count', { model });
      for (const crowd of CROWDS.slice(4)) {
        const before = await calls();
        await Promise.all(Array.from({ length: crowd }, () => send(model)));
        const made = (await calls()) - before;
        if (made > 0 && made < crowd) return;
      }
      expect.unreachable('no call was shared');
    });

    test('an unknown model is a 404', async () => {
      assertError(await call({ gateway, frontend }, 'missing', CASES[0], freshRows(frontend, CASES[0])), 404);
    });
  });
});
