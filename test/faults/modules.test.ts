import { describe, expect, test } from 'vitest';
import { startGateway } from '../support/gateway.js';
import { moduleBackend, spec, withModels } from '../support/modules.js';

const [X, Y] = [[spec('x')], [spec('y')]];

describe.each(['thread', 'process'])('in a %s, a module costs only its own call', (isolation) => {
  const faults = [
    ['null.y', 502, /the module threw TypeError: .*null.* \(step\.mjs:\d+\)/],
    ['Promise.reject("no")', 502, /the module threw 'no'/],
    ['Promise.reject(Object.assign(new Error("too short"), { status: 400 }))', 400, /^too short$/],
    ['undefined', 502, /returned undefined, not an object of tensors/],
    ['({ z: [1] })', 502, /returned "z", but declares "y"/],
    ['({ y: 3 })', 502, /"y", which is 3, not a tensor/],
    ['({ y: [[1, 2]] })', 502, /has shape \[1,2\], but is declared as \[-1\]/],
    ['({ y: [[1], [2, 3]] })', 502, /unequal lengths/],
    ['({ y: { shape: [2], data: [1] } })', 502, /needs 2 values, but has 1/],
    ['({ y: { datatype: "INT8", data: [1] } })', 502, /is INT8, but is declared as FP32/],
    ['({ y: ["1"] })', 502, /has '1' at 0, which is not a valid FP32/],
    ['process.exit(3)', 502, /died in this run \(exit code 3\)/],
    ['new Promise(() => setTimeout(() => { throw new Error("late"); }))', 502, /died in this run \(late\)/],
    ['{ for (;;); }', 504, /did not answer/, 'hasty'],
  ];

  test('whatever it does wrong', async () => {
    const infer = `({ x }) => [() => ({ y: [1] }), ${faults.map(([code]) => `() => ${code}`)}][x.data[0]]()`;
    const backends = { m: moduleBackend(X, Y, infer, { isolation }) };
    const gateway = await startGateway(withModels(backends, { hasty: { backend: 'm', timeout: '300ms' } }));
    for (const [at, [, status, message, model = 'm']] of faults.entries()) {
      const reply = await gateway.post(`/json/${model}`, { x: at + 1 });
      expect([reply.status, reply.json.error]).toEqual([status, expect.stringMatching(message)]);
      expect((await gateway.post('/json/m', { x: 0 })).json).toEqual({ y: 1 });
    }
  });

  test('and it can call other models, but not itself', async () => {
    const infer = `async ({ to }, { call }) => {
      const each = await Promise.all([1, 2].map((x) => call(String(to.data[0]), String(to.data[0]) === 'twice' ? { x: [x] } : { to })));
      return { y: [each[0].y.data[0] + each[1].y.data[0]] };
    }`;
    const backends = {
      fan: moduleBackend([spec('to', 'BYTES')], Y, infer, { isolation }),
      twice: moduleBackend(X, Y, '({ x }) => ({ y: x.data.map((value) => 2 * value) })'),
      other: moduleBackend(X, Y, '() => ({})'),
      back: moduleBackend([spec('to', 'BYTES')], Y, '({ to }, { call }) => call("fan", { to })'),
    };
    const gateway = await startGateway(withModels(backends));
    const ask = async (to) => (await gateway.post('/json/fan', { to })).json;
    expect((await ask('fan')).error).toBe('the module called "fan", which leads back to the module');
    expect((await ask('back')).error).toMatch(/^calling "back": .*"fan", which leads back/);
    expect((await ask('none')).error).toMatch(/no model of the config/);
    expect((await ask('other')).error).toMatch(/^calling "other": "x" is BYTES, but the model takes FP32/);
    expect(await ask('twice')).toEqual({ y: 6 });
  });
});
