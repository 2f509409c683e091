import { expect, test } from 'vitest';
import { startModel } from '../support/gateway.js';
import { moduleBackend, spec } from '../support/modules.js';

const chunk = (id, body, size = body.length) =>
  Buffer.concat([Buffer.from(id), Buffer.from(Uint32Array.of(size).buffer), body, Buffer.alloc(body.length % 2)]);

function wav(
  samples,
  { format = 1, bits = 8 * samples.BYTES_PER_ELEMENT, channels = 1, rate = 16_000, size, sub } = {},
) {
  const block = (channels * bits) / 8;
  const header = Uint16Array.of(format, channels, rate, 0, 0, 0, block, bits, ...(sub ? [22, bits, 0, 0, sub] : []));
  const parts = [
    chunk('LIST', Buffer.from('odd')),
    chunk('fmt ', Buffer.from(header.buffer)),
    chunk('data', Buffer.from(samples.buffer), size),
  ];
  return chunk('RIFF', Buffer.concat([Buffer.from('WAVE'), ...parts]));
}

const startEcho = (shape) =>
  startModel(moduleBackend([spec('x', 'FP32', shape)], [spec('y', 'FP32', shape)], '({ x }) => ({ y: x })'), {
    audio: { sampleRate: 16_000 },
  });

test('every common kind of WAV file gives the same samples', async () => {
  const gateway = await startEcho([-1, -1]);
  const files = [
    wav(Uint8Array.of(192, 0)),
    wav(Int16Array.of(2 ** 14, -(2 ** 15))),
    wav(Int16Array.of(2 ** 14, -(2 ** 15)), { size: 0xffffffff }),
    wav(Uint8Array.of(0, 0, 64, 0, 0, 128), { format: 0xfffe, bits: 24, sub: 1 }),
    wav(Int32Array.of(2 ** 30, -(2 ** 31))),
    wav(Float64Array.of(0.5, -1), { format: 3 }),
    wav(Float32Array.of(1, 0, -1, -1), { format: 3, channels: 2 }),
  ];
  for (const file of files) expect((await gateway.post('/predictions/m', file)).json).toEqual([0.5, -1]);
  const instances = files.map((file) => ({ b64: file.toString('base64') }));
  expect((await gateway.post('/v1/models/m:predict', { instances })).json.predictions).toEqual(
    files.map(() => [0.5, -1]),
  );
});

test.each([
  [[-1], [0.5, 0]],
  [
    [1, -1],
    [0.5, 0],
  ],
  [[-1, 1, -1], [[0.5, 0]]],
  [
    [-1, 2, -1],
    [
      [1, 1],
      [0, -1],
    ],
  ],
])('a stereo file is fitted to %j', async (shape, samples) => {
  const gateway = await startEcho(shape);
  const reply = await gateway.post('/predictions/m', wav(Float32Array.of(1, 0, 1, -1), { format: 3, channels: 2 }));
  expect(reply.json).toEqual(samples);
});

test('what the model cannot take is refused with the reason', async () => {
  const gateway = await startEcho([-1, -1]);
  const refusal = async (file) => {
    const { status, json } = await gateway.post('/predictions/m', file, { 'content-type': 'audio/wav' });
    return `${status} ${json.message}`;
  };
  expect(await refusal(wav(Int16Array.of(1), { rate: 44_100 }))).toMatch(
    /^400 .*44100 Hz, but the model takes 16000 Hz/,
  );
  expect(await refusal(wav(Int16Array.of(1, 2)).subarray(0, -1))).toMatch(/^400 .*cut short/);
  expect(await refusal(wav(Int16Array.of()))).toMatch(/^400 .*no samples/);
  expect(await refusal(wav(Uint8Array.of(1, 2), { format: 7 }))).toMatch(/^415 .*compressed/);
  expect(await refusal(Buffer.from('ID3'))).toMatch(/^415 .*not a WAV file/);
});
