import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { cast } from '../core/cast.js';
import { attempt } from '../core/errors.js';
import { readCsv, writeCsv } from './csv.js';

const read = (text, header = true) => readCsv(Buffer.from(text), { header });
const values = ({ data, nulls }) =>
  Array.from(data, (value, at) => (nulls?.[at] ? null : Buffer.isBuffer(value) ? String(value) : value));
const table = (text, header) => read(text, header).map((column) => [column.name, column.datatype, values(column)]);
const strings = (name, texts) => ({
  name,
  datatype: 'BYTES',
  shape: [texts.length],
  data: texts.map((x) => Buffer.from(x)),
});

describe('readCsv', () => {
  it('reads past any number of blank lines, and keeps count of them', () => {
    const text = `a,b\n${'\n'.repeat(200_000)}1,2\n`;
    expect(read(text).map(values)).toEqual([[1n], [2n]]);
    expect(() => read(`${text}3,"4`)).toThrow('line 200003 opens a quote');
  });

  it.each([
    ['clean', 'Kind,size,n\nrose,1.5,1200\nlily,2.25,3\n'],
    ['BOM and CRLF', '\ufeffKind,size,n\r\nrose,1.5,1200\r\nlily,2.25,3'],
    ['CR', 'Kind,size,n\rrose,1.5,1200\rlily,2.25,3\r'],
    ['quotes', '"Kind","size","n"\n"rose","1.5","1200"\n"lily","2.25","3"\n'],
    ['decimal commas', 'Kind;size;n\nrose;1,5;1.200\nlily;2,25;3\n'],
    ['a stated delimiter', 'sep=;\nKind;size;n\nrose;1.5;1200\nlily;2.25;3\n'],
    ['tabs', 'Kind\tsize\tn\n"rose"\t1.5\t1200\nlily\t"2.25"\t3\n'],
    ['blank rows', '\n,,\nKind,size,n\n\nrose,1.5,1200\n  \nlily,2.25,3\n,,\n\n'],
    ['empty columns', 'Kind,size,n,,\nrose,1.5,1200,,\nlily,2.25,3\n'],
    ['spaces', ' Kind , size,n \n "rose" , 1.5 ,1200\nlily ,2.25, 3\n'],
    ['thousands', 'Kind,size,n\nrose,1.5,"1,200"\nlily,2.25,+3\n'],
    ['a pandas index', ',Kind,size,n\n0,rose,1.5,1200\n1,lily,2.25,3\n'],
  ])('reads %s', (_, text) => {
    expect(table(text)).toEqual([
      ['Kind', 'BYTES', ['rose', 'lily']],
      ['size', 'FP64', [1.5, 2.25]],
      ['n', 'INT64', [1200n, 3n]],
    ]);
  });

  it.each([
    ['Report\na,b\n1,2', 'line 2 has 2 cells, but line 1 has 1; remove any title'],
    ['Report\na;b\n1;2', 'line 2 has 2 cells, but line 1 has 1; remove any title'],
    ['Report,\na,b\n1,2', 'line 1 is read as the header, but gives column 2 no name'],
    ['a,b\r\n"x\r\ny",2\r\n3', 'line 4 has 1 cells'],
    ['a,a\n1,2', 'line 1 has "a" twice'],
    ['a,b\n1,2\na,b\n3,4', 'line 3 repeats the header'],
    ['a,b\n1,2\n,\n3,4', 'line 3 has only empty cells'],
    ['a\n1\n\n2', 'line 3 is blank in a one-column file'],
    ['a\n\n1\n2', 'line 2 is blank in a one-column file'],
    ['a,b\n"1,2\n3,4\n', 'line 2 opens a quote that is never closed'],
    ['a,b\nx,1.5\ny,2\nTotal,3.5', 'line 4 is a total'],
    ['a,b\n', 'no rows'],
    ['\n', 'empty'],
    [[0x61, 0x0a, 0xe9], 'save it as UTF-8'],
  ])('refuses %j', (text, message) => {
    expect(() => read(text)).toThrow(
      expect.objectContaining({ status: 400, message: expect.stringContaining(message) }),
    );
  });

  it.each(['"a, z"', '"a\n, z"'])('keeps the spaces of cells below the name %j', (name) => {
    expect(read(`id,${name},b\n 1 , x ,y `).map((column) => values(cast(column, 'BYTES')))).toEqual([
      [' 1 '],
      [' x '],
      ['y '],
    ]);
  });

  it.each([',', ';', '\t'])('trims only the column whose name has a space after %j', (delimiter) => {
    const columns = read('id,note, memo\n 01, a , m '.replaceAll(',', delimiter));
    expect(columns.map((column) => values(cast(column, 'BYTES')))).toEqual([[' 01'], [' a '], ['m']]);
  });

  it('reads a cell of spaces as text among text, as missing among numbers, and as padding outside the table', () => {
    expect(table('a,b,\n\u3000,1, \ny, ,\nx,2, , \n , , \n')).toEqual([
      ['a', 'BYTES', ['\u3000', 'y', 'x']],
      ['b', 'INT64', [1n, null, 2n]],
    ]);
  });

  it('reads a declared datatype from the cells, not from the guess', () => {
    const [zip, note, n, x] = read('\ufeffzip,note,n,x\r\n00501,"a, ""b""",,1.50\r\n');
    expect(values(cast(zip, 'BYTES'))).toEqual(['00501']);
    expect(values(cast(zip, 'INT32'))).toEqual([501]);
    expect(values(note)).toEqual(['a, "b"']);
    expect([...cast(n, 'FP32').data, ...n.nulls]).toEqual([NaN, 1]);
    expect(values(cast(x, 'BYTES'))).toEqual(['1.50']);
    expect(() => cast(x, 'INT32')).toThrow('CSV row 1 (line 2), column "x" is "1.50", which is not a valid INT32');
  });

  it.each([
    ['9007199254740993\nNA', 'INT64', [9007199254740993n, null]],
    ['9007199254740993\n0.5', 'BYTES', ['9007199254740993', '0.5']],
    ['18446744073709551615', 'BYTES', ['18446744073709551615']],
    ['1e999', 'BYTES', ['1e999']],
    ['.5\n-inf\nNaN\n""', 'FP64', [0.5, -Infinity, null, null]],
    ['TRUE\nfalse', 'BOOL', [1, 0]],
    ['NA\nFR', 'BYTES', ['NA', 'FR']],
    ['one; two\nthree; four', 'BYTES', ['one; two', 'three; four']],
  ])('guesses %j exactly', (text, datatype, expected) => {
    expect(table(text, false)).toEqual([['', datatype, expected]]);
  });

  it("does not make thousands of 1.234 for another column's 1,2", () => {
    const [, column] = read('tags;x\n1,2;1.234\n3,4;12.125');
    expect(() => cast(column, 'FP32')).toThrow('could be 1.234 or 1234');
  });

  it('does not guess what 1,234 means', () => {
    const [column] = read('a;b\n1,234;5');
    expect(values(column)).toEqual(['1,234']);
    expect(() => cast(column, 'FP32')).toThrow('could be 1234 or 1.234');
  });

  it('takes the first row for a header only where none of it is numeric', () => {
    expect(read('a,b\n1,2', 'detect').map((column) => column.name)).toEqual(['a', 'b']);
    expect(read('a,1\nb,2', 'detect').map(values)).toEqual([
      ['a', 'b'],
      [1n, 2n],
    ]);
    expect(read('1,5;2,5\n3,5;4', 'detect').map(values)).toEqual([
      [1.5, 3.5],
      [2.5, 4],
    ]);
    expect(() => read('a,b\n1,2', false)).toThrow('line 1 looks like a header');
    expect(() => read(',0,1\n0,5.1,3.5', 'detect')).toThrow('index=False');
  });

  it('keeps empty cells in place without a header', () => {
    expect(read('1\t\t3\t\n', false).map(values)).toEqual([[1n], [null], [3n], [null]]);
  });

  it('refuses too many cells', () => {
    const sparse = `a${','.repeat(9999)}${'\n1'.repeat(9999)}`;
    expect(() => read(sparse)).toThrow(expect.objectContaining({ status: 413 }));
    expect(() => read('1,'.repeat(2_100_000))).toThrow(expect.objectContaining({ status: 413 }));
  });

  it('gives columns of one length or a refusal, whatever the text', () => {
    const text = fc.string({ unit: fc.constantFrom(...'01.,;"\n\r\t a-e'), maxLength: 20 });
    const property = fc.property(text, fc.constantFrom(true, false, 'detect'), (csv, header) => {
      const columns = attempt(() => read(csv, header));
      if (columns) expect(new Set(columns.map((column) => column.data.length)).size).toBe(1);
    });
    fc.assert(property, { seed: 1, numRuns: 3000 });
  });
});

describe('writeCsv', () => {
  it('lays tensors side by side', () => {
    const p = { name: 'p', datatype: 'FP32', shape: [2, 1, 2], data: Float32Array.of(3, 0.1, -1, NaN) };
    const tensors = [strings('a,b', ['x "y"', '']), { ...p, nulls: Uint8Array.of(0, 0, 0, 1) }];
    expect(String(writeCsv(tensors, { header: true }))).toBe('"a,b",p_0,p_1\n"x ""y""",3.0,0.1\n,-1.0,\n');
  });

  it('leaves text that looks like a formula unchanged', () => {
    const tensors = [strings('=a', ['=1+1', '@x', '-5', '-5+1'])];
    expect(String(writeCsv(tensors, { header: false }))).toBe('=1+1\n@x\n-5\n-5+1\n');
  });

  it('refuses what is no table of text', () => {
    expect(() => writeCsv([strings('a', [[0xff]])], { header: false })).toThrow('"a"[0] is not UTF-8');
    expect(() => writeCsv([strings('a', ['x']), strings('b', [])], { header: false })).toThrow('one CSV table');
  });

  it('writes any text so that it reads back', () => {
    const text = fc.string({ unit: fc.constantFrom(...'1,;|"\n\r\t a😀\u00a0\ufeff') });
    const property = fc.property(fc.array(text, { minLength: 1 }), (texts) => {
      const tensor = strings('text', texts);
      const [column] = readCsv(writeCsv([tensor], { header: true }), { header: true });
      expect(cast(column, 'BYTES').data).toEqual(tensor.data);
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });
});
