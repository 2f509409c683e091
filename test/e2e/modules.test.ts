import { writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { startModel } from '../support/gateway.js';
import { moduleBackend, spec } from '../support/modules.js';

const [X, Y] = [[spec('x')], [spec('y')]];

test('a module takes and gives every kind of data, and shares calls', async () => {
  const outputs = [
    spec('upper', 'BYTES'),
    spec('next', 'INT64'),
    spec('pair', 'FP16', [-1, 2]),
    spec('odd', 'BOOL'),
    spec('rows', 'INT32'),
  ].map((output) => ({ ...output, rowAxis: 0 }));
  const infer = `async ({ text, n }) => {
    await new Promise((resolve) => setTimeout(resolve, 10));
    return {
      upper: text.data.map((bytes) => new TextDecoder().decode(bytes).toUpperCase()),
      next: { datatype: 'INT64', shape: n.shape, data: n.data.map((value) => value + 1n) },
      pair: text.data.map(() => [0.5, -2]),
      odd: Array.from(n.data, (value) => value % 2n === 1n),
      rows: new Int32Array(n.data.length).fill(n.data.length),
    };
  }`;
  const backend = moduleBackend([spec('text', 'BYTES'), spec('n', 'INT64')], outputs, infer);
  const gateway = await startModel(backend, { batching: { maxInFlight: 1 } });
  expect((await gateway.post('/json/m', '{"text": "ö", "n": 9007199254740993}')).text).toBe(
    '{"upper":"Ö","next":9007199254740994,"pair":[0.5,-2.0],"odd":true,"rows":1}',
  );
  const all = await Promise.all([...Array(20).keys()].map((n) => gateway.post('/json/m', { text: `a${n}`, n })));
  expect(all.map(({ json }) => [json.upper, json.next])).toEqual(all.map((_, n) => [`A${n}`, n + 1]));
  expect(Math.max(...all.map(({ json }) => json.rows))).toBeGreaterThan(1);
});

test('what a module keeps is not taken from it', async () => {
  const gateway = await startModel(moduleBackend(X, Y, '((kept) => () => ({ y: kept }))(Float32Array.of(7))'));
  for (const _ of [1, 2]) expect((await gateway.post('/json/m', { x: 1 })).json).toEqual({ y: 7 });
});

test.each([
  [X, '3', /default: the default export has to be a function/],
  [[{ name: 'x', datatype: 'float', shape: [-1] }], '() => {}', /inputs\.0\.datatype/],
  [X, '() => {', /SyntaxError/],
  [X, 'process.exit(4)', /exit code 4/],
])('a module that cannot be loaded is an error in the config: %#', async (inputs, infer, message) => {
  await expect(startModel(moduleBackend(inputs, Y, infer))).rejects.toThrow(message);
});

test('a reload takes up a change to a file that the module imports', async () => {
  const backend = moduleBackend(X, Y, '() => ({ y: [value] }); import { value } from "./value.mjs"');
  const save = (value) => writeFileSync(join(dirname(backend.path), 'value.mjs'), `export const value = ${value};`);
  save(1);
  const gateway = await startModel(backend);
  expect((await gateway.post('/json/m', { x: 0 })).json).toEqual({ y: 1 });
  save(22);
  await gateway.reload({ backends: { b: backend }, models: { m: { backend: 'b' } } });
  expect((await gateway.post('/json/m', { x: 0 })).json).toEqual({ y: 22 });
});

test('16-bit floats are numbers to a module, and a row axis is held to', async () => {
  const outputs = [spec('y', 'FP16', [-1], { rowAxis: 0 })];
  const gateway = await startModel(
    moduleBackend([spec('x', 'FP16')], outputs, '({ x }) => ({ y: x.data.filter(Boolean).map((value) => 2 * value) })'),
  );
  expect((await gateway.post('/json/m', [{ x: 1 }, { x: 0 }])).json.error).toMatch(/returned 1 rows of "y" for 2/);
  expect((await gateway.post('/json/m', { x: 1.5 })).json).toEqual({ y: 3 });
});
