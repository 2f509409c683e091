import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { parquetWriteBuffer } from 'hyparquet-writer';
import { expect, test } from 'vitest';
import { GatewayError } from '../../core/errors.js';
import { readParquet } from './read.js';

function roomOf(limit) {
  let used = 0;
  return (bytes) => {
    used += bytes;
    if (used > limit) throw new GatewayError('too_large', 'no room');
  };
}

test.each([
  ['nulls', Array(1_000_000).fill(null)],
  ['one long text', Array(2000).fill('x'.repeat(1000))],
])('a small file of %s asks for the room that it expands to', async (_, data) => {
  const bytes = Buffer.from(parquetWriteBuffer({ columnData: [{ name: 'a', type: 'STRING', data }] }));
  expect(bytes.length).toBeLessThan(10_000);
  await expect(readParquet(bytes, roomOf(2 ** 20))).rejects.toMatchObject({ status: 413 });
});

test('a run that is longer than its page is refused', async () => {
  const columnData = [{ name: 'a', type: 'DOUBLE', data: Array(20_000).fill(null) }];
  const bytes = Buffer.from(parquetWriteBuffer({ columnData, codec: 'UNCOMPRESSED', rowGroupSize: 20_000 }));
  // The run's header is the varint of twice its length.
  bytes[bytes.indexOf(Buffer.from([0xc0, 0xb8, 0x02, 0x00]), 20) + 2] = 0x7f;
  await expect(readParquet(bytes, roomOf(2 ** 20))).rejects.toThrow(/longer than its page/);
});

test('a spoiled file is read or refused', async () => {
  const files = ['none', 'pandas', 'kinds', 'zstd'].map((name) => readFileSync(`test/fixtures/tables/${name}.parquet`));
  const changes = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { minLength: 1, maxLength: 3 });
  const property = fc.asyncProperty(fc.constantFrom(...files), changes, async (file, own) => {
    const bytes = Buffer.from(file);
    for (const [at, byte] of own) bytes[at % bytes.length] = byte;
    const status = await readParquet(bytes, roomOf(2 ** 20)).then(
      () => 200,
      (error) => error.status,
    );
    expect([200, 400, 413]).toContain(status);
  });
  await fc.assert(property, { seed: 18, numRuns: 1000 });
});
