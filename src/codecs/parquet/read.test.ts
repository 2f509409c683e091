import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { parquetWriteBuffer } from 'hyparquet-writer';
import { expect, test } from 'vitest';
import { GatewayError } from '../../core/errors.js';
import { records, toJsonRows } from '../json/from-tensor.js';
import { jsonText } from '../json/write.js';
import { ParquetFile, readParquet } from './read.js';
import { Schema } from './schema.js';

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

const tableOf = (width) => {
  const columnData = Array.from({ length: width }, (_, at) => ({ name: `c${at}`, type: 'DOUBLE', data: [at] }));
  return Buffer.from(parquetWriteBuffer({ columnData }));
};

test('a file of many columns needs no more of the body limit than its pages', async () => {
  const bytes = tableOf(6000);
  const columns = await readParquet(bytes, roomOf(10 * bytes.length));
  expect(columns.map(({ data }) => data[0])).toEqual([...Array(6000).keys()]);
});

test('a footer that would not fit in memory is refused unread', async () => {
  const bytes = Buffer.alloc(20 * 2 ** 20);
  bytes.writeUInt32LE(bytes.length - 12, bytes.length - 8);
  await expect(readParquet(bytes, roomOf(2 ** 26))).rejects.toThrow('server.maxMemory');
});

test('a schema may be wide at every level, and not deep', () => {
  const nest = (depth) => [...Array(depth).fill({ name: 'a', num_children: 1 }), { name: 'b' }];
  const wide = [{ name: 'root', num_children: 200 }, ...Array(200).fill(nest(127)).flat()];
  expect(new Schema(wide).pathTo([...Array(127).fill('a'), 'b'])).toHaveLength(129);
  expect(() => new Schema(nest(129))).toThrow('more than 128 levels deep');
});

test('a run that is longer than its page is refused', async () => {
  const columnData = [{ name: 'a', type: 'DOUBLE', data: Array(20_000).fill(null) }];
  const bytes = Buffer.from(parquetWriteBuffer({ columnData, codec: 'UNCOMPRESSED', rowGroupSize: 20_000 }));
  // The run's header is the varint of twice its length.
  bytes[bytes.indexOf(Buffer.from([0xc0, 0xb8, 0x02, 0x00]), 20) + 2] = 0x7f;
  await expect(readParquet(bytes, roomOf(2 ** 20))).rejects.toThrow(/longer than its page/);
});

test('a spoiled file is read or refused', async () => {
  const files = ['none', 'pandas', 'kinds', 'zstd', 'pages1'].map((name) =>
    readFileSync(`test/fixtures/tables/${name}.parquet`),
  );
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

test.each(['pages1', 'pages2'])('any run of rows is read from %s, wherever its pages end', async (name) => {
  const bytes = readFileSync(`test/fixtures/tables/${name}.parquet`);
  const file = await ParquetFile.open((at, length) => bytes.subarray(at, at + length), bytes.length);
  const rows = Array.from({ length: 60 }, (_, at) => ({
    n: at % 7 === 0 ? null : at % 9,
    list:
      at % 11 === 0 ? null : Array.from({ length: (at * 5) % 13 }, (_, each) => (each === 3 ? null : 100 * at + each)),
    struct: at % 5 === 0 ? null : { a: at, b: Array(at % 3).fill(`${at}`) },
    text: at === 30 ? 'x'.repeat(4090) : `t${at}`,
  }));
  const runs = fc.array(fc.tuple(fc.nat(59), fc.integer({ min: 1, max: 20 })), { minLength: 1 });
  const property = fc.property(runs, (own) => {
    const read = file.readerOf(file.metadata.row_groups[0]);
    for (const [start, count] of own) {
      const end = Math.min(60, start + count);
      const columns = file.names
        .map((name) => read(name, start, end))
        .map((column) => (column.untyped ? toJsonRows(column) : column));
      expect(JSON.parse(jsonText(records(columns)))).toEqual(rows.slice(start, end));
    }
  });
  fc.assert(property, { seed: 18, numRuns: 60 });
});

test("a page without its dictionary is refused, and not read as the dictionary's indices", async () => {
  const bytes = readFileSync('test/fixtures/tables/pages1.parquet');
  const file = await ParquetFile.open((at, length) => bytes.subarray(at, at + length), bytes.length);
  const [group] = file.metadata.row_groups;
  group.columns[0].meta_data.dictionary_page_offset = undefined;
  expect(() => file.readerOf(group)('n', 0, 5)).toThrow(/"n": a page refers to a dictionary that is not there/);
});
