import { readFileSync } from 'node:fs';
import fc from 'fast-check';
import { zipSync } from 'fflate';
import { describe, expect, it } from 'vitest';
import { bytesPerElement, DATATYPES } from '../../core/datatype.js';
import { attempt } from '../../core/errors.js';
import { requestIntake, roomIn } from '../../core/memory/intake.js';
import { numericFromBytes, rawOf } from '../../core/raw.js';
import { elementCount } from '../../core/tensor.js';
import { readNdlist, writeNdlist } from './ndlist.js';
import { readNpy, writeNpy } from './npy.js';
import { readNpz, writeNpz } from './npz.js';

const within = (maxBytes) => roomIn(requestIntake(undefined, maxBytes), true);
const LIMIT = 1_000_000;
const fixture = (name) => readFileSync(`test/fixtures/numpy/${name}`);
const hex = (text) => Buffer.from(text.replaceAll(' ', ''), 'hex');
const exactly = (tensors) => tensors.map((one) => [one.name, one.datatype, one.shape, rawOf(one).toString('hex')]);
const refusal = (status, text) => expect.objectContaining({ status, message: expect.stringContaining(text) });

function elements(datatype, count) {
  const sized = (length) => ({ minLength: length, maxLength: length });
  if (datatype === 'BYTES') {
    const text = fc.oneof(fc.string({ unit: 'grapheme' }), fc.constant('a\0😀'));
    return fc.array(
      text.map((value) => Buffer.from(value)),
      sized(count),
    );
  }
  const bytes = fc.uint8Array({ ...sized(count * bytesPerElement(datatype)), max: datatype === 'BOOL' ? 1 : 255 });
  return bytes.map((raw) => numericFromBytes(datatype, raw));
}

function tensorLists(without, names) {
  const datatypes = fc.constantFrom(...DATATYPES.filter((datatype) => datatype !== without));
  const tensor = fc.tuple(datatypes, fc.array(fc.nat(3), { maxLength: 3 })).chain(([datatype, shape]) => {
    return elements(datatype, elementCount(shape)).map((data) => ({ datatype, shape, data }));
  });
  return fc.array(tensor, { minLength: 1, maxLength: names.length }).map((list) => {
    return list.map((one, index) => ({ ...one, name: names[index] }));
  });
}

const NAMES = ['b', '10', '', '2', 'é😀'];
describe.each([
  ['npy', tensorLists('BF16', ['']), ([tensor]) => writeNpy(tensor), (bytes) => [readNpy(bytes)]],
  ['npz', tensorLists('BF16', NAMES), writeNpz, (bytes) => readNpz(bytes, within(LIMIT))],
  ['Java ndlist', tensorLists(undefined, NAMES), (list) => writeNdlist(list, 'java'), readNdlist],
  ['Python ndlist', tensorLists('BYTES', ['', '']), (list) => writeNdlist(list, 'python'), readNdlist],
])('%s', (_, lists, write, read) => {
  const check = (property) => fc.assert(property, { seed: 1, numRuns: 400 });

  it('round-trips', () => {
    check(fc.property(lists, (list) => void expect(exactly(read(write(list)))).toEqual(exactly(list))));
  });

  it('refuses a file that is cut short', () => {
    check(
      fc.property(lists.map(write), fc.nat(), (bytes, at) => {
        expect(() => read(bytes.subarray(0, at % bytes.length))).toThrow(expect.objectContaining({ status: 400 }));
      }),
    );
  });

  it('gives sound tensors or a refusal for a damaged file', () => {
    check(
      fc.property(lists.map(write), fc.array(fc.tuple(fc.nat(), fc.nat(255)), { maxLength: 3 }), (bytes, edits) => {
        for (const [at, byte] of edits) bytes[at % bytes.length] = byte;
        for (const { data, shape } of attempt(() => read(bytes)) ?? []) expect(data).toHaveLength(elementCount(shape));
      }),
    );
  });

  it('refuses a null that it would turn into 0', () => {
    const tensor = { name: 'n', datatype: 'INT8', shape: [1], data: Int8Array.of(0), nulls: Uint8Array.of(1) };
    expect(() => write([tensor])).toThrow('"n"[0] is null');
  });
});

describe("numpy's own files", () => {
  it.each([1, 2, 3])('reads version %i', (version) => {
    const tensor = readNpy(fixture(`version${version}.npy`), 'x');
    expect(tensor).toEqual({ name: 'x', datatype: 'FP32', shape: [2, 3], data: Float32Array.of(1, 2, 3, 4, 5, 6) });
    expect(writeNpy(tensor)).toEqual(fixture('version1.npy'));
  });

  it('shares aligned storage', () => {
    const bytes = Buffer.from(new Uint8Array(fixture('version1.npy')).buffer);
    expect(readNpy(bytes).data.buffer).toBe(bytes.buffer);
  });

  it.each(['stored.npz', 'compressed.npz'])('reads %s', (file) => {
    const bytes = fixture(file);
    const counting = Array.from({ length: 24 }, (_, n) => n);
    const text = [Buffer.from('é😀'), Buffer.alloc(0)];
    expect(
      readNpz(bytes, within(LIMIT)).map(({ name, datatype, shape, data }) => [name, datatype, shape, [...data]]),
    ).toEqual([
      ['fortran', 'INT16', [2, 3, 4], counting],
      ['big', 'FP64', [2, 3, 4], counting],
      ['half', 'FP16', [2], [0x3e00, 0xc000]],
      ['scalar', 'UINT64', [], [2n ** 64n - 1n]],
      ['flags', 'BOOL', [2], [1, 0]],
      ['text', 'BYTES', [2], text],
      ['big_text', 'BYTES', [2], text],
      ['bytes', 'BYTES', [2], [Buffer.from('a\0b'), Buffer.of(0xff)]],
      ['', 'INT8', [1], [1]],
    ]);
    expect(bytes).toEqual(fixture(file));
  });

  it.each([
    ['pickle.npy', 'pickled'],
    ['record.npy', 'record array'],
    ['complex.npy', '"<c8"'],
    ['stored.npz', 'does not start with'],
  ])('refuses %s as npy', (file, reason) => {
    expect(() => readNpy(fixture(file))).toThrow(refusal(400, reason));
  });
});

describe('limits and checksums', () => {
  const zeros = writeNpy({ name: '', datatype: 'UINT8', shape: [2 * LIMIT], data: new Uint8Array(2 * LIMIT) });

  it('counts the inflated size, declared truly or not', () => {
    const zip = Buffer.from(zipSync({ 'x.npy': zeros }));
    expect(() => readNpz(zip, within(LIMIT))).toThrow(refusal(413, `the limit of ${LIMIT}`));
    zip.writeUInt32LE(200, zip.lastIndexOf('PK\x01\x02') + 24);
    expect(() => readNpz(zip, within(LIMIT))).toThrow(refusal(413, 'more than the 200 bytes'));
  });

  it('notices a changed value', () => {
    const zip = Buffer.from(zipSync({ 'x.npy': zeros }, { level: 0 })).fill(1, 1000, 1001);
    expect(() => readNpz(zip, within(3 * LIMIT))).toThrow(refusal(400, 'checksum'));
  });

  it('refuses countless empty strings', () => {
    const dict = "{'descr': '|S0', 'fortran_order': False, 'shape': (9999999999,), }";
    const bytes = Buffer.from(`\x93NUMPY\x01\0${String.fromCharCode(dict.length)}\0${dict}`, 'latin1');
    expect(() => readNpy(bytes)).toThrow(refusal(413, 'strings'));
  });
});

describe("DJL's spellings", () => {
  const pair = { name: '', datatype: 'FP32', shape: [2], data: Float32Array.of(1, 2) };
  const described = '0007 64656661756c74 0007 464c4f41543332 00000001 0000000000000002 00000001 003f';
  const ndlist = (version, data) => hex(`00000001 0004 4e444152 ${version} ${described} ${data}`);

  it("writes Python's bytes", () => {
    expect(writeNdlist([pair], 'python')).toEqual(ndlist('00000003 00', '3c 00000008 0000803f 00000040'));
  });

  it.each([
    ['00000001', '00000008 0000803f 00000040'],
    ['00000002 00', '00000008 0000803f 00000040'],
    ['00000003 00', '3e 00000008 3f800000 40000000'],
  ])('reads version %s', (version, data) => {
    expect(readNdlist(ndlist(version, data))).toEqual([pair]);
  });

  it("spells booleans and strings in each engine's way", () => {
    const flags = { name: '', datatype: 'BOOL', shape: [1], data: Uint8Array.of(1) };
    expect(String(writeNdlist([flags], 'java'))).toContain('\x07BOOLEAN');
    expect(String(writeNdlist([flags], 'python'))).toContain('\x04BOOL');
    const text = { name: 't', datatype: 'BYTES', shape: [1], data: [Buffer.from('\0😀')] };
    expect(writeNdlist([text], 'java').subarray(-10)).toEqual(hex('0008 c080 eda0bd edb880'));
    expect(() => writeNdlist([text], 'python')).toThrow('cannot carry');
  });
});
