import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { command, saveConfig, scratchFolder } from '../support/command.js';
import { ROOT } from '../support/gateway.js';
import { moduleBackend, spec, withModels } from '../support/modules.js';

const DEMO = join(ROOT, 'config/gateway.yaml');
/** Three flowers, one of each species, with the ids 00501, ö and none. */
const FLOWERS = readFileSync(join(ROOT, 'test/fixtures/tables/zstd.parquet'));

async function score(files, config, model, ...flags) {
  const [table, folder] = [scratchFolder(), scratchFolder()];
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(table, name)), { recursive: true });
    writeFileSync(join(table, name), content);
  }
  const run = await command('score', '-c', config, '--model', model, table, '-o', join(folder, 'out.csv'), ...flags);
  const read = (name) => existsSync(join(folder, name)) && readFileSync(join(folder, name), 'utf8');
  return { ...run, text: read('out.csv'), rejects: read('out.rejects.jsonl') };
}

const scaling = () => {
  const inputs = [spec('x', 'FP64'), spec('by', 'INT32')];
  const infer = '({ x, by }) => ({ y: Array.from(x.data, (value, at) => value * by.data[at]) })';
  return saveConfig(withModels({ m: moduleBackend(inputs, [spec('y', 'FP64')], infer) }));
};

test('the names of folders are columns, which can be kept and which a model that does not name them never gets', async () => {
  const files = {
    _SUCCESS: '',
    '_day=01/place=a%2Fb%3D%C3%B6 ü/part-0.parquet': FLOWERS,
    '_day=01/place=a%2Fb%3D%C3%B6 ü/.part-0.parquet.crc': 'x',
    '_day=02/place=__HIVE_DEFAULT_PARTITION__/part-0.parquet': FLOWERS,
    '.staging=1/part-0.parquet': FLOWERS,
  };
  const rows = (start) => [0, 1, 2].map((label) => `${start(['00501', 'ö', ''][label])},${label}\n`).join('');
  expect(await score(files, DEMO, 'iris', '--keep', 'id,_day,place')).toMatchObject({
    code: 0,
    text: `id,_day,place,predict\n${rows((id) => `${id},01,a/b=ö ü`)}${rows((id) => `${id},02,`)}`,
  });
  expect((await score(files, DEMO, 'iris', '--keep', 'id', '--shard', '1/2')).text).toBe(`id,predict\n${rows(String)}`);
});

test("a model that names such a column gets it in its own datatype, and a file's own column comes first", async () => {
  const files = {
    'by=02/a.csv': 'x\n1.5\n2\n',
    'by=3/a.jsonl': '{"x":1}\n',
    'by=4/a.csv': 'by,x\n5,1\n',
    'by=many/a.csv': 'x\n1\n',
  };
  const { code, text, rejects } = await score(files, scaling(), 'm', '--keep', 'by');
  expect([code, text]).toEqual([1, 'by,y\n02,3.0\n02,4.0\n3,3.0\n5,5.0\n']);
  expect(JSON.parse(rejects)).toMatchObject({ row: 5, reason: expect.stringMatching(/partition's "by" is "many"/) });
});

const PART = 'part-00000-0a1b2c3d-0000-4000-8000-000000000000.c000.csv';
const TEXTS = ['pipe 5"', 'plain', '"', 'C:\\dir, x', 'C:\\dir', ',\\', '\\"\n"', 'say "hi"'];
/** As Spark writes them, which quotes only the cells that need it. */
const csvOf = (escaped) =>
  `s,x,by\n${TEXTS.map((text) => `${/[",\n]/.test(text) ? `"${escaped(text)}"` : text},1,1\n`).join('')}`;
const SPARK = csvOf((text) => text.replace(/["\\]/g, '\\$&'));
const STANDARD = csvOf((text) => text.replaceAll('"', '""'));

test.each([
  [SPARK, PART, ['--escape', 'backslash']],
  [STANDARD, PART, ['--escape', 'quote']],
  [STANDARD, 'a.csv', []],
])('quotes and backslashes keep their meaning: %#', async (content, name, flags) => {
  const { code, text } = await score({ [name]: content }, scaling(), 'm', '--keep', 's', ...flags);
  expect([code, text]).toEqual([0, STANDARD.replace('x,by', 'y').replaceAll(',1,1', ',1.0')]);
});

test.each([
  [PART, '"C:\\\\dir, x"', /may be Spark's escape; pass --escape backslash/],
  [PART, '"5\\""', /may be Spark's escape/],
  ['a.csv', '"5\\""', /never closed.*--escape backslash/],
  ['a.csv', '"say \\"hi\\" twice"', /text after a closing quote.*--escape backslash/],
])('%s with %s says what to pass', async (name, cell, reason) => {
  const { code, stderr } = await score({ [name]: `s,x,by\n${cell},1,1\nb,1,1\n` }, scaling(), 'm');
  expect([code, stderr]).toEqual([1, expect.stringMatching(reason)]);
});

test.each([
  ['old/a.csv', /old is a folder within the input/],
  ['_delta_log/0.json', /has _delta_log, so its files may hold stale rows/],
  ['_spark_metadata/0', /has _spark_metadata/],
])('a table with %s is refused', async (name, reason) => {
  const { code, text, stderr } = await score({ 'by=1/a.csv': 'x\n1\n', [name]: 'x\n1\n' }, DEMO, 'iris');
  expect([code, text, stderr]).toEqual([1, false, expect.stringMatching(reason)]);
});
