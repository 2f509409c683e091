import { describe, expect, test } from 'vitest';
import { startGateway } from '../support/gateway.js';
import { only, recorded } from '../support/recorded.js';
import { tensor } from '../support/v2.js';
import { expectParity, modelsOn, usePeer } from './parity.js';
import { startAlibiDetect } from './peers/index.js';

const peer = usePeer(startAlibiDetect);

const BODIES = {
  'Seldon ndarray': (rows) => ({ data: { ndarray: rows } }),
  'Seldon tensor': (rows) => ({ data: { tensor: { shape: [rows.length, 4], values: rows.flat() } } }),
  TensorFlow: (rows) => ({ instances: rows }),
  V2: (rows) => ({ inputs: [tensor('x', 'FP64', [rows.length, 4], rows.flat())] }),
};

// A verdict is about a whole request, so with batching on the gateway has to notice that it must not merge them.
describe.each([false, true])('with batching %s', (batching) => {
  const start = () => startGateway(modelsOn({ type: 'v2', url: peer.url }, ['drift'], { batching }));

  test('V2 answers as it does directly', async () => {
    const exchanges = only(recorded('alibi-detect'), ({ request }) => request.path.endsWith('/infer'));
    await expectParity(peer, await start(), exchanges);
  });

  test.each(Object.keys(BODIES))("the old endpoint gives the detector's own result for a %s body", async (name) => {
    const gateway = await start();
    const { same, drifted } = peer.expected;
    const cases = [same, drifted, same, drifted];
    const replies = await Promise.all(cases.map(({ rows }) => gateway.post('/', BODIES[name](rows))));
    const float32 = (data) => ({
      ...data,
      distance: data.distance.map(Math.fround),
      p_val: data.p_val.map(Math.fround),
    });
    expect(replies.map(({ json }) => float32(json.data))).toEqual(cases.map(({ data }) => data));
    expect(replies.map(({ json }) => json.data.is_drift)).toEqual([0, 1, 0, 1]);
    expect(replies[0].json.meta).toMatchObject({ name: 'KSDrift', detector_type: 'drift' });
    expect(replies[0].headers['x-seldon-alibi-type']).toBe('drift');
  });
});
