import { expect, test } from 'vitest';
import { serverTiming } from './server-timing.js';

test('times are written to a hundredth of a millisecond, as a number is', () => {
  for (let ms = 0; ms < 1e6; ms = ms * 1.01 + 0.003) {
    expect(serverTiming({}, ms)).toBe(`total;dur=${Math.round(100 * ms) / 100}`);
  }
  expect(serverTiming({ queueMs: 0.05, backendMs: 1.999, steps: [{ name: 'a', ms: 0.1 }] }, 3)).toBe(
    'queue;dur=0.05, backend;dur=2, step-a;dur=0.1, total;dur=3',
  );
});
