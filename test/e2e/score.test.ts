import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { asyncBufferFromFile, parquetReadObjects } from 'hyparquet';
import { describe, expect, test } from 'vitest';
import { command, run, saveConfig, scratchFolder } from '../support/command.js';
import { ROOT, startModel } from '../support/gateway.js';
import { moduleBackend, spec, withModels } from '../support/modules.js';
import { startV2, tensor } from '../support/v2.js';

const DEMO = join(ROOT, 'config/gateway.yaml');
const TABLES = join(ROOT, 'test/fixtures/tables');
const HEADER = 'id,sepal_length,sepal_width,petal_length,petal_width';
const FLOWERS = ['5.1,3.5,1.4,0.2', '5.9,3.0,4.2,1.5', '6.7,3.0,5.2,2.3'];
const CSV = `${HEADER}\n00501,${FLOWERS[0]}\nö,${FLOWERS[1]}\n,${FLOWERS[2]}\n`;
const SCORED = 'id,predict\n00501,0\nö,1\n,2\n';
const linesOf = (file) =>
  readFileSync(file, 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));

function save(name, content) {
  const file = join(scratchFolder(), name);
  writeFileSync(file, content);
  return file;
}

async function score(
  input,
  { config = DEMO, model = 'iris', name = 'out.csv', keep = 'id', flags = [], folder = scratchFolder() } = {},
) {
  const output = join(folder, name);
  const run = await command(
    'score',
    '-c',
    config,
    '--model',
    model,
    input,
    '--output',
    output,
    ...(keep ? ['--keep', keep] : []),
    ...flags,
  );
  return { ...run, output, folder, text: existsSync(output) ? readFileSync(output, 'utf8') : undefined };
}

describe('a file gives the same result', () => {
  const records = CSV.trim()
    .split('\n')
    .slice(1)
    .map((line) => line.split(',').map((cell, at) => (at > 0 ? Number(cell) : cell || null)));
  test.each([
    ['as it is', 'a.csv', CSV],
    [
      'from Excel',
      'a.CSV',
      `\ufeffsep=;\r\n${CSV.replaceAll(',', ';').replaceAll('.', ',').replace('00501', '="00501"').replaceAll('\n', '\r\n')};;;;\r\n`,
    ],
    [
      'with an index, quotes and blank lines',
      'a.csv',
      CSV.trim()
        .split('\n')
        .map((line, at) => `${at || ''},${line.replace('ö', '"ö"')}`)
        .join('\n\n'),
    ],
    ['with tabs and old line ends', 'a.tsv', CSV.replaceAll(',', '\t').replaceAll('\n', '\r')],
    [
      'as JSON Lines',
      'a.jsonl',
      `\ufeff${records.map((row) => JSON.stringify(Object.fromEntries(HEADER.split(',').map((key, at) => [key, row[at]])))).join('\r\n')}`,
    ],
  ])('%s', async (_, name, content) => {
    expect(await score(save(name, content))).toMatchObject({ code: 0, text: SCORED });
  });

  test.each(['pandas', 'none', 'gzip', 'brotli', 'zstd', 'lz4'])(
    'as Parquet, %s, in a file and in a request',
    async (name) => {
      const file = join(TABLES, `${name}.parquet`);
      expect(await score(file)).toMatchObject({ code: 0, text: SCORED });
      const inputs = [{ name: 'X', columns: HEADER.split(',').slice(1) }];
      const gateway = await startModel(
        { type: 'onnx', path: 'config/models/iris.onnx' },
        { inputs, defaultOutputs: ['output_label'] },
      );
      const reply = await gateway.post('/invocations', readFileSync(file), {
        'content-type': 'application/vnd.apache.parquet',
      });
      expect(reply.json).toEqual({ predictions: [0, 1, 2] });
    },
  );

  test('as a folder of parts', async () => {
    const folder = join(scratchFolder(), 'table');
    mkdirSync(folder);
    const [header, ...rows] = CSV.trim().split('\n');
    const files = {
      _SUCCESS: '',
      '.a.crc': 'x',
      'part-0.csv': `${header}\n${rows[0]}`,
      'part-1.csv': '',
      'part-2.csv': [header, ...rows.slice(1)].join('\n'),
    };
    for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text);
    expect(await score(folder)).toMatchObject({ code: 0, text: SCORED });
  });

  test('as a capture of format 1', async () => {
    const { text } = await score(join(ROOT, 'test/fixtures/captures/version-1.jsonl'));
    expect(text).toBe('id,predict\na,0\na,1\nb,2\n');
  });
});

test("Parquet's types keep their values, and outputs keep their lists", async () => {
  const config = saveConfig(withModels({ iris: { type: 'onnx', path: join(ROOT, 'config/models/iris.onnx') } }));
  const options = { config, keep: 'big,price,day,at,flag,time' };
  const input = join(TABLES, 'kinds.parquet');
  expect((await score(input, options)).text.replace(/"\[0.*\]"|"\[.*\]"/g, 'LIST').split('\n')).toEqual([
    'big,price,day,at,flag,time,output_label,output_probability',
    '9223372036854775809,12345678901234567890.05,2024-02-29,2023-11-14T22:13:20.123456789Z,true,01:02:03.000004,0,LIST',
    '0,-0.50,1969-12-31,1970-01-01T00:00:00Z,false,00:00:00,1,LIST',
    ',,,,,,2,LIST',
    '',
  ]);
  const rows = await parquetReadObjects({
    file: await asyncBufferFromFile((await score(input, { ...options, name: 'o.parquet' })).output),
  });
  const lines = linesOf((await score(input, { ...options, name: 'o.jsonl' })).output);
  expect(rows.map(({ big, flag, output_label }) => [big, flag, output_label])).toEqual([
    [2n ** 63n + 1n, true, 0n],
    [0n, false, 1n],
    [null, null, 2n],
  ]);
  expect(rows.map((row) => row.output_probability)).toEqual(
    lines.map((row) => row.output_probability.map(Math.fround)),
  );
});

describe('in Parquet', () => {
  const config = () => saveConfig(withModels({ iris: { type: 'onnx', path: join(ROOT, 'config/models/iris.onnx') } }));
  const input = join(TABLES, 'awkward.parquet');
  const kept = async (file, keep, flags) => {
    const { output } = await score(file, { config: config(), keep, name: 'o.parquet', flags });
    const rows = await parquetReadObjects({ file: await asyncBufferFromFile(output) });
    return rows.map((row) => keep.split(',').map((name) => row[name]));
  };

  test("kept decimals and nested cells are text, whatever a shard's values", async () => {
    const rows = [
      ['[12345678901234567.89]', '1', '{"__proto__":1}'],
      ['[1.50]', '9223372036854775808', '[{"key":"a","value":1},{"key":"a","value":2}]'],
      [null, null, '{}'],
    ];
    expect(await kept(input, 'prices,whole,map')).toEqual(rows);
    expect(await kept(input, 'prices,whole,map', ['--shard', '0/3'])).toEqual([rows[0]]);
  });

  test.each([
    [
      ['1', '9223372036854775808'],
      ['1', '9223372036854775808'],
    ],
    [
      ['9007199254740993', '0.5'],
      ['9007199254740993', '0.5'],
    ],
    [
      ['[12345678901234567.89]', '[1.5]'],
      ['[12345678901234567.89]', '[1.5]'],
    ],
    [
      ['[7]', '[8]'],
      [[7n], [8n]],
    ],
    [
      ['1', '0.5'],
      [1, 0.5],
    ],
  ])('the JSON values %j lose nothing', async (ids, cells) => {
    const file = save('a.jsonl', ids.map((id) => `{"id":${id},"X":[${FLOWERS[0]}]}\n`).join(''));
    expect((await kept(file, 'id', ['--rows', '1'])).flat()).toEqual(cells);
  });

  test("a rejected row's text names the cells that cannot be decoded", async () => {
    const { backend } = await startV2(() => ({ status: 400, body: { error: 'no' } }), {
      metadata: { inputs: [spec('X', 'FP32', [-1, 4])] },
    });
    const { folder } = await score(input, { config: saveConfig(withModels({ iris: backend })), keep: 'whole' });
    const [first] = linesOf(join(folder, 'out.rejects.jsonl'));
    expect(JSON.parse(first.input)).toMatchObject({
      whole: 1,
      endless: { unreadable: expect.stringContaining('column "endless"') },
    });
  });

  test('damage is named by its column', async () => {
    expect((await score(input, { config: config(), keep: 'endless' })).stderr).toContain('column "endless"');
    const bytes = readFileSync(input);
    bytes[bytes.indexOf(Buffer.from(Float32Array.of(3.5).buffer))] = 1;
    const { stderr } = await score(save('a.parquet', bytes), { config: config(), keep: 'whole' });
    expect(stderr).toContain('column "X": a page fails its checksum');
  });
});

test('bad rows are set aside with their number, reason and text, and the rest keep their order', async () => {
  const rows = Array.from({ length: 9000 }, (_, at) => `${at + 1},${FLOWERS[at % 3]}`);
  const bad = {
    2: '2,5.1,wide,1.4,0.2',
    4097: '4097,1,2',
    5000: '5" disk,1,2,3,4',
    6000: ',,,,',
    9000: 'Total,1,2,3,4',
  };
  for (const [row, text] of Object.entries(bad)) rows[row - 1] = text;
  rows[9] = `"=a(""b"",\nc)",${FLOWERS[0]}`;
  const { code, text, folder, stderr } = await score(save('a.csv', [HEADER, ...rows].join('\n')));
  const good = rows.flatMap((_, at) => (bad[at + 1] ? [] : `${at === 9 ? `"'=a(""b"",\nc)"` : at + 1},${at % 3}\n`));
  expect([code, text === `id,predict\n${good.join('')}`]).toEqual([1, true]);
  expect(stderr).toMatch(/1 of its cells would run as formulas.*\n8,995 rows in .*\n5 rejected rows in/);
  const rejects = linesOf(join(folder, 'out.rejects.jsonl'));
  expect(rejects.map(({ row, input }) => [`${row}`, input])).toEqual(Object.entries(bad));
  expect(rejects.map(({ reason }) => reason)).toEqual(
    [
      /row 2 \(line 3\), column "sepal_width" is "wide"/,
      /line 4099 has 3 cells/,
      /line 5002 has a quote/,
      /line 6002 is empty/,
      /total/,
    ].map((pattern) => expect.stringMatching(pattern)),
  );
  expect(readdirSync(folder)).toEqual(['out.csv', 'out.rejects.jsonl']);
});

test.each([
  [`Flowers of 2024\n${CSV}`, 'id', /no column "id" to keep, but only "Flowers of 2024"; remove any title/],
  [CSV.replace('petal_width', 'width'), 'id', /no row could be scored\n.*missing column "petal_width"/],
  [Buffer.from(`\ufeff${CSV}`, 'utf16le'), 'id', /UTF-16/],
  ['', undefined, /it is empty/],
  [CSV.replace('ö,', '"ö,'), 'id', /line 3 opens a quote that is never closed/],
])('a file that cannot be scored leaves no output: %#', async (content, keep, message) => {
  expect(await score(save('a.csv', content), { keep })).toMatchObject({
    code: 1,
    text: undefined,
    stderr: expect.stringMatching(message),
  });
});

test.each([
  ['', /it is empty/],
  ['{"id":1}\r{"id":2}\r', /lines end in CR alone/],
  ['[\n{"id":1}\n]', /one JSON array/],
])('%j is refused as JSON Lines', async (content, message) => {
  expect(await score(save('a.jsonl', content))).toMatchObject({ code: 1, stderr: expect.stringMatching(message) });
});

test('a file that has no header is not told to remove a title', async () => {
  const { stderr } = await score(save('a.jsonl', '{"ids":1}\n'));
  expect(stderr).toMatch(/no column "id" to keep.*did you mean/);
});

test('a null in place of a list is called that', async () => {
  const input = save('a.jsonl', `{"id":1,"X":[${FLOWERS[0]}]}\n{"id":2,"X":null}\n`);
  expect((await score(input)).stderr).toContain('row 2: "X" is null, but the model takes [-1,4]');
});

test('a key that only an unterminated last line has can be kept', async () => {
  const input = save('a.jsonl', `{"X":[${FLOWERS[0]}]}\n{"X":[${FLOWERS[1]}],"id":"b"}`);
  expect(await score(input)).toMatchObject({ code: 0, text: 'id,predict\n,0\nb,1\n' });
});

test("a column's decimal mark holds in every call, whatever its neighbours have", async () => {
  const echo = moduleBackend([spec('x', 'FP64')], [spec('y', 'FP64')], '({ x }) => ({ y: x.data })');
  const options = { config: saveConfig(withModels({ iris: echo })), flags: ['--rows', '1'] };
  const scored = async (rows) => (await score(save('a.csv', `id;tags;x\n${rows}`), options)).text;
  expect(await scored('1;1,2;1.234\n2;3,4;0.5\n')).toBe('id,y\n1,1.234\n2,0.5\n');
  expect(await scored('1;1,2;1.234\n2;3,4;5\n')).toBe('id,y\n1,1234.0\n2,5.0\n');
});

test.each([
  ['a.csv', 'id;x\n1.1;950\n2.1;1.234\n', 'could be 1.234 or 1234'],
  ['a.tsv', 'id\tx\n1,5\t950\n2,3\t1,234\n', 'could be 1234 or 1.234'],
])('ids that look like fractions make no fraction of a thousand in %s', async (name, content, reason) => {
  const echo = moduleBackend([spec('x', 'FP64')], [spec('y', 'FP64')], '({ x }) => ({ y: x.data })');
  const { code, stderr } = await score(save(name, content), { config: saveConfig(withModels({ iris: echo })) });
  expect([code, stderr]).toEqual([1, expect.stringContaining(reason)]);
});

test.each(['m', '"m"'])('a padded column is trimmed, and a last row may say Total after its id: %s', async (memo) => {
  const echo = moduleBackend([spec('x', 'FP64')], [spec('y', 'FP64')], '({ x }) => ({ y: x.data })');
  const input = save('a.csv', `id,x, memo\n 1,1, a \n2,2,${memo}\n3,3,Total\n`);
  const { text } = await score(input, { config: saveConfig(withModels({ iris: echo })), keep: 'id,memo' });
  expect(text).toBe('id,memo,y\n" 1",a,1.0\n2,m,2.0\n3,Total,3.0\n');
});

test.each([
  ['id\ta,b,c\n007\t1,2,3\n', 'id', 'id,y\n007,"1,2,3"\n'],
  ['text\nyes, 1\nno, 2\n', '', 'y\n"yes, 1"\n"no, 2"\n'],
  ['id,text\n007,x\n', 'id', 'id,y\n007,x\n'],
])('a .tsv is parted by tabs, unless its header has only another delimiter: %j', async (content, keep, text) => {
  const echo = moduleBackend([spec('x', 'BYTES')], [spec('y', 'BYTES')], '({ x }) => ({ y: x.data })');
  const config = saveConfig(withModels({ iris: echo }));
  expect(await score(save('a.tsv', content), { config, keep })).toMatchObject({ code: 0, text });
});

test('a folder may have more files than can be open at once', async () => {
  const [folder, output] = [scratchFolder(), join(scratchFolder(), 'out.csv')];
  for (let at = 0; at < 300; at++) writeFileSync(join(folder, `${at}.jsonl`), `[${FLOWERS[2]}]\n`);
  const args = ['score', '-c', DEMO, '--model', 'iris', folder, '--output', output];
  const limited = ['sh', '-c', 'ulimit -n 200 && exec "$@"', 'sh', process.execPath, 'dist/cli/main.js'];
  expect(await run([...limited, ...args])).toMatchObject({ code: 0 });
  expect(readFileSync(output, 'utf8')).toBe(`predict\n${'2\n'.repeat(300)}`);
});

test('calls stay short where outputs are wide, and rows keep their order and numbers', async () => {
  const infer = `({ x }) => {
    if (x.data.includes(500)) throw new Error('not this one');
    return { rows: Array.from(x.data, () => x.data.length), wide: Array.from(x.data, () => 'a'.repeat(2 ** 15)) };
  }`;
  const m = moduleBackend([spec('x')], [spec('rows', 'INT32'), spec('wide', 'BYTES')], infer);
  const numbers = Array.from({ length: 600 }, (_, at) => at + 1);
  const { output, folder } = await score(save('a.csv', `x\n${numbers.join('\n')}\n`), {
    config: saveConfig(withModels({ m })),
    model: 'm',
    name: 'out.jsonl',
    keep: 'x',
    flags: ['--concurrency', '1'],
  });
  const lines = linesOf(output);
  expect(lines.map(({ x }) => Number(x))).toEqual(numbers.filter((x) => x !== 500));
  expect(Math.max(...lines.map(({ rows }) => rows))).toBe(128);
  expect(linesOf(join(folder, 'out.rejects.jsonl'))).toMatchObject([{ row: 500 }]);
});

test('shards, end to end, are the whole', async () => {
  const input = save(
    'a.csv',
    [HEADER, ...Array.from({ length: 5000 }, (_, at) => `${at},${FLOWERS[at % 3]}`)].join('\n'),
  );
  const parts = await Promise.all(
    ['0/1', '0/3', '1/3', '2/3'].map((shard) => score(input, { name: 'o.jsonl', flags: ['--shard', shard] })),
  );
  expect(parts.map(({ output }) => linesOf(output).length)).toEqual([5000, 1666, 1667, 1667]);
  expect(parts[1].text + parts[2].text + parts[3].text === parts[0].text).toBe(true);
});

test('overload is waited out, and a run that breaks off goes on where it was', async () => {
  const state = { refusals: 3, isBroken: true, seen: [] };
  const { backend } = await startV2(
    ({ inputs: [x] }) => {
      if (state.refusals-- > 0) return { status: 503, body: { error: 'busy' } };
      if (state.isBroken && x.data.at(-1) >= 5000) throw new Error('out of order');
      state.seen.push(x.data[0]);
      return {
        outputs: [
          tensor(
            'y',
            'INT64',
            x.shape,
            x.data.map((value) => -value),
          ),
        ],
      };
    },
    { metadata: { inputs: [spec('x', 'INT64')], outputs: [spec('y', 'INT64')] } },
  );
  const input = save('a.csv', ['x', ...Array(6000).keys()].join('\n'));
  const options = {
    config: saveConfig(withModels({ m: backend })),
    model: 'm',
    keep: 'x',
    folder: scratchFolder(),
    flags: ['--concurrency', '1'],
  };
  expect(await score(input, options)).toMatchObject({
    code: 1,
    text: undefined,
    stderr: expect.stringMatching(/4,095 rows are done.*\n.*200 rows in a row.*out of order/),
  });

  // Another address may be another model.
  const elsewhere = { ...options, folder: scratchFolder() };
  copyFileSync(join(options.folder, 'out.csv.partial'), join(elsewhere.folder, 'out.csv.partial'));
  const other = await startV2(() => ({ status: 400, body: { error: 'no' } }));
  const moved = await score(input, { ...elsewhere, config: saveConfig(withModels({ m: other.backend })) });
  expect(moved.stderr).toContain('starting over');

  // As if it had been killed in the middle of a write.
  writeFileSync(join(options.folder, 'out.csv.partial'), Buffer.from([200, 0, 0, 0, 1]), { flag: 'a' });
  Object.assign(state, { isBroken: false, seen: [] });
  const { code, text } = await score(input, options);
  expect([code, Math.min(...state.seen)]).toEqual([0, 4095]);
  expect(text === `x,y\n${Array.from({ length: 6000 }, (_, x) => `${x},${-x}\n`).join('')}`).toBe(true);
});

describe('compare', () => {
  const outputs = [spec('label', 'BYTES'), spec('score', 'FP64')];
  const model = (body) => moduleBackend([spec('x', 'FP64')], outputs, `({ x: { data } }) => { ${body} }`);
  const label = (limit) => `Array.from(data, (x) => (x < ${limit} ? 'low' : '<b>high'))`;
  const compare = (other, ...flags) => {
    const backends = {
      old: model(`return { label: ${label(50)}, score: data };`),
      new: model(
        `if (data.includes(7)) throw new Error('seven'); return { label: ${label(48)}, score: data.map((x) => x + (x === 90 ? 0.5 : 1e-7)) };`,
      ),
    };
    const input = save('a.csv', ['id,x', ...Array.from({ length: 100 }, (_, x) => `r${x},${x}`)].join('\n'));
    return command('compare', '-c', saveConfig(withModels(backends)), 'old', other, input, '--keep', 'id', ...flags);
  };

  test('reports agreement, differences, labels, rows and causes', async () => {
    const { code, stdout } = await compare('new', '--json');
    expect([code, JSON.parse(stdout)]).toMatchObject([
      1,
      {
        rows: 100,
        agree: 96,
        disagree: 3,
        errors: 1,
        outputs: [
          { agree: 97, disagree: 2, changes: [{ from: '"low"', to: '"<b>high"', rows: 2 }] },
          { agree: 98, disagree: 1, largest: 0.5, median: expect.closeTo(1e-7, 8) },
        ],
        worst: [{ row: 49, id: 'r48' }, { row: 50 }, { row: 91, difference: 0.5, values: ['90.0', '90.5'] }],
        causes: [{ model: 'new', status: 502, rows: 1, first: { row: 8 }, message: expect.stringContaining('seven') }],
        latency: [{ model: 'old' }, { model: 'new' }],
      },
    ]);
  });

  test('writes a page in which text stays text', async () => {
    const page = join(scratchFolder(), 'report.html');
    const { stdout } = await compare('new', '--html', page);
    expect(stdout).toMatch(/^100 rows: 96 agree .*Changed labels of label\n.*"low" +"<b>high" +2\n/s);
    expect(readFileSync(page, 'utf8')).toMatch(/<svg.*&lt;b&gt;high/s);
    expect(readFileSync(page, 'utf8')).not.toContain('<b>');
  });

  test('passes a model that agrees', async () => {
    expect(await compare('old')).toMatchObject({ code: 0, stdout: expect.stringMatching(/^100 rows: 100 agree/) });
  });
});
