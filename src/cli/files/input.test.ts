import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratchFolder } from '../../../test/support/command.js';
import { Input } from './input.js';

/** The rows of a folder of three files, whose second is removed once the folder has been listed. */
async function rowsLeft(nameOf, said, shard) {
  const folder = scratchFolder();
  for (const at of [1, 2, 3]) writeFileSync(join(folder, nameOf(at)), `[${at}]\n`);
  const input = new Input(folder, {}, (text) => said.push(text));
  rmSync(join(folder, nameOf(2)));
  const rows = [];
  for await (const { block, start } of input.stretches(shard)) rows.push(await block.textOf(start));
  return rows;
}

const captured = (at) => `m-20270101T00000000${at}Z-0a1b2c3d.jsonl`;

test('a file that a running capture removes is left out, and named', async () => {
  const said = [];
  expect(await rowsLeft(captured, said)).toEqual(['[1]', '[3]']);
  expect(said).toEqual([expect.stringContaining(captured(2))]);
});

test.each([
  ['of any other kind', (at) => `part-${at}.jsonl`, undefined],
  ['on which shards are counted', captured, { index: 0, count: 2 }],
])('the loss of a file %s stops the run', async (_, nameOf, shard) => {
  await expect(rowsLeft(nameOf, [], shard)).rejects.toThrow(`${nameOf(2)} was removed before it was read`);
});
