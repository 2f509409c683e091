import fc from 'fast-check';
import { expect, test } from 'vitest';
import { likeLengths } from './packing.js';

const itself = (length) => length;

test('the oldest row goes with those nearest in length, unless padding costs more than another call', () => {
  const lengths = [10, 200, 12, 9, 30, 11];
  expect(likeLengths(lengths, itself, { tokens: 1000, rows: 8, spare: 8 })).toEqual([10, 9, 11, 12]);
  expect(likeLengths(lengths, itself, { tokens: 1200, rows: 8, spare: Infinity })).toHaveLength(6);
});

test('a call has the oldest row, and beyond that keeps to its limits', () => {
  const lengths = fc.array(fc.integer({ min: 1, max: 300 }), { minLength: 1, maxLength: 60 });
  fc.assert(
    fc.property(lengths, fc.nat(2000), fc.integer({ min: 1, max: 20 }), fc.nat(500), (rows, tokens, most, spare) => {
      const chosen = likeLengths(rows, itself, { tokens, rows: most, spare });
      expect(chosen[0]).toBe(rows[0]);
      expect(chosen.length).toBeLessThanOrEqual(most);
      expect(chosen.length * Math.max(...chosen)).toBeLessThanOrEqual(Math.max(tokens, rows[0]));
    }),
    { seed: 1 },
  );
});
