import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratchFolder } from '../../../test/support/command.js';
import { spend } from '../../core/memory/meter.js';
import { writeTables } from './output.js';

test("a file's tables together may cost more than any request", async () => {
  const path = join(scratchFolder(), 'out.csv');
  function* tables() {
    for (const value of [1, 2, 3]) {
      spend(600 * 2 ** 20);
      yield [{ name: 'y', datatype: 'INT32', shape: [1], data: Int32Array.of(value) }];
    }
  }
  await writeTables(path, tables, { first: [] });
  expect(readFileSync(path, 'utf8')).toBe('y\n1\n2\n3\n');
});
