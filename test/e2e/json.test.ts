import { expect, test } from 'vitest';
import { startModel } from '../support/gateway.js';
import { startV2, tensor } from '../support/v2.js';

const INPUTS = [
  { name: 'text', datatype: 'BYTES', shape: [-1, 1] },
  { name: 'ids', datatype: 'INT32', shape: [-1, 2] },
];

async function echoing(inputs = INPUTS, model = {}) {
  const backend = await startV2((request) => ({ outputs: request.inputs }), { metadata: { inputs } });
  return { ...(await startModel(backend.backend, model)), sent: () => backend.posts().at(-1).json.inputs };
}

test('one object takes its shapes and datatypes from the signature, and gets one object back', async () => {
  const { post, sent } = await echoing();
  expect((await post('/json/m', { ids: [1, 2], text: 'hi' })).json).toEqual({ text: ['hi'], ids: [1, 2] });
  expect(sent()).toEqual([tensor('text', 'BYTES', [1, 1], ['hi']), tensor('ids', 'INT32', [1, 2], [1, 2])]);
});

test('a list of objects gets a list back, even a list of one', async () => {
  const { post } = await echoing([{ name: 'n', datatype: 'INT32', shape: [-1] }]);
  expect((await post('/json/m', [{ n: 1 }, { n: 2 }])).json).toEqual([{ n: 1 }, { n: 2 }]);
  expect((await post('/json/m', [{ n: 1 }])).json).toEqual([{ n: 1 }]);
});

test("keys may be the names of a matrix's columns", async () => {
  const inputs = [{ name: 'X', datatype: 'FP32', shape: [-1, 2], columns: ['a', 'b'] }];
  const { post } = await echoing([], { inputs });
  expect((await post('/json/m', { b: 2, a: 1 })).text).toBe('{"X":[1.0,2.0]}');
});

test.each([
  ['{"text":"hi"}', /missing .*"ids"/],
  ['{"text":"hi","ids":[1,2],"idz":1}', /unknown input "idz"/],
  ['{"text":"hi","ids":[1,2,3]}', /"ids" has shape/],
  ['{"text":"hi","ids":["1",2]}', /"ids"\[0\]\[0\]/],
  ['{"text":5,"ids":[1,2]}', /"text"/],
  ['{"text":"a","text":"b","ids":[1,2]}', /"text"/],
  ['[{"text":"a","ids":[1,2]},{"text":"b"}]', /same keys/],
  ['[1,2]', /keyed by input/],
  ['{}', /missing input "text", "ids"/],
  ['{"text":', /JSON/],
])('%s is a 400 that names the cause', async (body, cause) => {
  const { post } = await echoing();
  const reply = await post('/json/m', body);
  expect([reply.status, reply.json.error]).toEqual([400, expect.stringMatching(cause)]);
});
