import { expect, test } from 'vitest';
import { fuzz, PARSERS } from '../../test/support/fuzz.js';

/** The meter is told in steps of 4 MiB, and garbage is allocated too. */
const UNASKED_BYTES = 16 * 2 ** 20;

test.for(Object.keys(PARSERS))(
  'spoiled %s is read or refused, and allocates little that it has not asked for',
  (name) => {
    const statuses = new Set();
    for (const { bytes, status, asked, allocated } of fuzz(PARSERS[name], 1000)) {
      const label = JSON.stringify(bytes.toString('latin1', 0, 300));
      expect([200, 400, 413], label).toContain(status);
      expect(allocated, label).toBeLessThan(2 * asked + UNASKED_BYTES);
      statuses.add(status);
    }
    expect([...statuses]).toEqual(expect.arrayContaining([200, 400]));
  },
);
