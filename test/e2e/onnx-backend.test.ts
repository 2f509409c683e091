import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { copyFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { openLocal } from '../../src/backends/local/replica.js';
import { localService } from '../../src/backends/local/service.js';
import { Cancellation } from '../../src/core/cancellation.js';
import { RANGE, STORAGE } from '../../src/core/datatype.js';
import { GatewayError } from '../../src/core/errors.js';
import { onnxBackend } from '../../src/protocols/onnx/backend.js';

const fixture = (name) => `test/fixtures/onnx/${name}.onnx`;
const opened = [];
afterEach(() => Promise.all(opened.splice(0).map((replica) => replica.close())));

async function open(path, settings = {}) {
  const events = [];
  const options = { isolation: 'thread', instances: 1 };
  const replica = await openLocal(onnxBackend({ path, executionProviders: ['cpu'], ...settings }), options, (event) =>
    events.push(event),
  );
  opened.push(replica);
  const service = localService((parcel, context) => replica.send(parcel, context, 60_000));
  const infer = async (inputs, { outputs, cancellation = new Cancellation() } = {}) =>
    (await service({ inputs, outputs }, { cancellation, memory: { take() {}, budget: { mostInTransit: Infinity } } }))
      .outputs;
  return { replica, events, infer, signature: await replica.describe('m', {}) };
}

function scratchFile(name) {
  const dir = mkdtempSync(join(tmpdir(), 'tensorgate-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  return join(dir, name);
}

const floats = (name, shape, values) => ({ name, datatype: 'FP32', shape, data: Float32Array.from(values) });
const texts = (...data) => ({
  name: 'text',
  datatype: 'BYTES',
  shape: [data.length],
  data: data.map((x) => Buffer.from(x)),
});
const row = floats('x', [1, 4], [1, 2, 3, 4]);
const doubled = [floats('y', [1, 4], [2, 4, 6, 8])];

describe('values', () => {
  it('carries the extremes of every datatype', async () => {
    const { infer, signature } = await open(fixture('types'));
    const inputs = signature.inputs.map(({ name, datatype }) => {
      const wide = datatype.endsWith('INT64');
      const values =
        RANGE[datatype]?.map(wide ? BigInt : Number) ?? (datatype === 'FP16' ? [0x3e00, 0xc000] : [0.1, NaN]);
      const data = datatype === 'BYTES' ? [Buffer.from('\ufeffé😀'), Buffer.alloc(0)] : STORAGE[datatype].from(values);
      return { name, datatype, shape: [2], data };
    });
    expect(inputs).toHaveLength(13);
    expect(await infer(inputs)).toEqual(inputs.map((input) => ({ ...input, name: `${input.name}_out` })));
  });

  it('reads a view and leaves its storage usable', async () => {
    const { infer } = await open(fixture('double'), { intraOpThreads: 1, interOpThreads: 2 });
    const storage = Float32Array.of(9, 1, 2, 3, 4, 9);
    expect(await infer([{ ...row, data: storage.subarray(1, 5) }])).toEqual(doubled);
    expect([...storage]).toEqual([9, 1, 2, 3, 4, 9]);
    expect(await infer([floats('x', [0, 4], [])])).toEqual([floats('y', [0, 4], [])]);
  });

  it('refuses strings that the runtime would change', async () => {
    const { infer } = await open(fixture('text'));
    await expect(infer([texts('a', 'b\0c')])).rejects.toMatchObject({
      status: 400,
      message: expect.stringContaining(`"text"[1] holds a NUL`),
    });
    await expect(infer([texts([0xff])])).rejects.toThrow('"text"[0] is not valid UTF-8');
  });
});

describe('graphs', () => {
  const expected = JSON.parse(readFileSync('test/fixtures/onnx/expected.json', 'utf8'));
  it.each(Object.keys(expected))('gives the labels and probabilities of %s', async (name) => {
    const { rows, labels, probabilities } = expected[name];
    const { infer, signature } = await open(fixture(name));
    expect(signature.outputs.map((output) => output.shape)).toEqual([[-1], [-1, 3]]);
    const [label, probability] = await infer([floats('X', [4, 4], rows.flat())]);
    expect(Array.from(label.data, String)).toEqual(labels.map(String));
    expect([...probability.data]).toEqual(probabilities.flat().map((value) => expect.closeTo(value, 4)));
  });

  it('picks outputs by name', async () => {
    const { infer } = await open('config/models/iris.onnx');
    const inputs = [floats('X', [1, 4], [5.1, 3.5, 1.4, 0.2])];
    const outputs = await infer(inputs, { outputs: [{ name: 'output_probability' }] });
    expect(outputs).toMatchObject([{ name: 'output_probability', shape: [1, 3] }]);
    await expect(infer(inputs, { outputs: [{ name: 'y' }] })).rejects.toThrow('no output "y"; it has "output_label"');
  });

  it.each([
    ['external', [10, 200]],
    ['zipmap_only', [1, 2]],
  ])('bypasses the ZipMap of %s', async (name, values) => {
    const { infer, signature } = await open(fixture(name));
    expect({ ...signature, inputs: signature.inputs.filter(({ optional }) => !optional) }).toMatchObject({
      inputs: [{ name: 'x', datatype: 'FP32', shape: [-1, 2] }],
      outputs: [{ name: 'y', datatype: 'FP32', shape: [-1, 2] }],
      platform: 'onnxruntime_onnx',
    });
    expect(await infer([floats('x', [1, 2], [1, 2])])).toEqual([floats('y', [1, 2], values)]);
  });

  it('tells a scalar from an unknown rank, and serves a sequence', async () => {
    const { signature, events } = await open(fixture('reshape'));
    expect(signature.inputs.map((input) => input.shape)).toEqual([undefined, []]);
    expect(signature.outputs.map((output) => output.name)).toEqual(['y', 'list']);
    expect(events).toEqual([]);
  });
});

describe('failures', () => {
  it('says why a model does not load', async () => {
    await expect(open('missing.onnx')).rejects.toThrow(/cannot load the ONNX model missing.onnx: ENOENT/);
    await expect(open('package.json')).rejects.toThrow('not in ONNX format');
    await expect(open(fixture('double'), { executionProviders: ['abacus'] })).rejects.toThrow('abacus');
    const alone = scratchFile('external.onnx');
    copyFileSync(fixture('external'), alone);
    await expect(open(alone)).rejects.toThrow('external.data');
  });

  it('puts an invalid argument down to the input', async () => {
    const { infer } = await open(fixture('gather'));
    const error = await infer([{ name: 'ids', datatype: 'INT64', shape: [1], data: BigInt64Array.of(99n) }]).catch(
      (e) => e,
    );
    expect(error).toMatchObject({ code: 'bad_request', origin: 'upstream' });
    expect(error.message).toContain('idx=99');
  });

  it('puts a wrong shape down to the input too, without source paths, and goes on', async () => {
    const { infer } = await open(fixture('reshape'));
    const factor = floats('factor', [], [2]);
    const error = await infer([floats('x', [3], [1, 2, 3]), factor]).catch((e) => e);
    expect(error).toMatchObject({ code: 'bad_request', origin: 'upstream' });
    expect(error.message).toContain('cannot be reshaped');
    expect(error.message).not.toMatch(/\.(h|cc)\b|onnxruntime::/);
    expect(await infer([floats('x', [2], [1, 2]), factor], { outputs: [{ name: 'y' }] })).toEqual([
      floats('y', [1, 2], [2, 4]),
    ]);
  });

  it('replaces a dead worker from the bytes that it first read', async () => {
    const path = scratchFile('model.onnx');
    copyFileSync(fixture('double'), path);
    const started = once(process, 'worker');
    const { infer, replica, events } = await open(path);
    writeFileSync(path, 'overwritten');
    const [worker] = await started;
    void worker.terminate();
    await expect(infer([row])).rejects.toMatchObject({ code: 'unreachable', retryable: true });
    expect(await replica.healthy()).toBe(false);
    await vi.waitFor(async () => expect(await replica.healthy()).toBe(true), 30_000);
    expect(await infer([row])).toEqual(doubled);
    expect(events).toEqual([expect.stringContaining("the model's worker stopped")]);
  });
});

describe('lifetime', () => {
  it("switches the runtime's telemetry off before a worker starts", async () => {
    vi.stubEnv('ORT_DISABLE_TELEMETRY', undefined);
    onTestFinished(() => void vi.unstubAllEnvs());
    await onnxBackend({ path: fixture('double') }).setup();
    expect(process.env.ORT_DISABLE_TELEMETRY).toBe('1');
  });

  it('answers each of many calls with its own result, and finishes them before closing', async () => {
    const { infer, replica } = await open(fixture('double'));
    const calls = Array.from({ length: 200 }, (_, n) => infer([floats('x', [1, 1], [n])]));
    await replica.close();
    expect((await Promise.all(calls)).map(([y]) => y.data[0])).toEqual(calls.map((_, n) => 2 * n));
    await expect(infer([row])).rejects.toMatchObject({ code: 'unreachable' });
  });

  it('rejects cancelled calls at once and does not run them', async () => {
    const started = once(process, 'worker');
    const { infer } = await open(fixture('slow'));
    const replies = [];
    (await started)[0].on('message', (reply) => replies.push(reply.kind));
    const ahead = [infer([row]), infer([row]), infer([row])];
    const cancellation = new Cancellation();
    const dropped = Array.from({ length: 50 }, () => infer([row], { cancellation }).catch((error) => error.code));
    cancellation.cancel(new GatewayError('deadline', 'too late'));
    expect(new Set(await Promise.all(dropped))).toEqual(new Set(['deadline']));
    expect(replies).toEqual([]);
    expect(await Promise.all([...ahead, infer([row])])).toEqual(Array(4).fill(doubled));
    expect(replies.filter((kind) => kind === 'ran')).toHaveLength(4);
  });

  it.each([
    ['ends by itself once idle', 'await run(); console.log("done")'],
    ['exits in mid-run', 'for (let n = 0; n < 99; n++) run(); await first; console.log("done"); process.exit()'],
    ['exits in mid-load', 'open(); setTimeout(() => { console.log("done"); process.exit() }, 60)'],
  ])('a process %s', async (_, ending) => {
    const script = `
      import { openLocal } from './dist/backends/local/replica.js';
      import { onnxBackend } from './dist/protocols/onnx/backend.js';
      const open = () => openLocal(onnxBackend({ path: '${fixture('slow')}', executionProviders: ['cpu'] }), { isolation: 'thread', instances: 1 }, console.error);
      const replica = await open();
      const inputs = [{ name: 'x', datatype: 'FP32', shape: [1, 4], raw: new Uint8Array(16) }];
      const run = () => replica.send({ content: { inputs } }, { cancellation: { onCancel() {} }, memory: { take() {}, budget: { mostInTransit: Infinity } } }, 60_000);
      const first = run();
      ${ending}`;
    const result = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', script], {
      timeout: 50_000,
    });
    expect(result).toEqual({ stdout: 'done\n', stderr: '' });
  });
});
