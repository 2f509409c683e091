import { getHeapStatistics } from 'node:v8';
import { zipSync } from 'fflate';
import { readNdlist, writeNdlist } from '../../src/codecs/arrays/ndlist.js';
import { readNpy, writeNpy } from '../../src/codecs/arrays/npy.js';
import { readNpz } from '../../src/codecs/arrays/npz.js';
import { readCsv } from '../../src/codecs/csv.js';
import { parseJson } from '../../src/codecs/json/read.js';
import { inferTensor } from '../../src/codecs/json/to-tensor.js';
import { GatewayError } from '../../src/core/errors.js';
import { neverFits } from '../../src/core/memory/budget.js';
import { setMeter } from '../../src/core/memory/meter.js';
import { splitColumns } from '../../src/core/table.js';
import { readRecords } from '../../src/protocols/mlflow/frames.js';
import { PREDICT, readTensors } from '../../src/protocols/tfserving/grpc-messages.js';

// Spoils sound files, for the parsers that this project has written.

const LIMIT = 16 * 2 ** 20;
const numbers = { name: 'x', datatype: 'FP32', shape: [2, 3], data: Float32Array.of(1, 2, 3, 4, 5, 6) };
const strings = { name: 's', datatype: 'BYTES', shape: [2], data: [Buffer.from('ab'), Buffer.from('é')] };
const proto = (dtype, size, values) => ({ dtype, tensor_shape: { dim: [{ size }, { size: '3' }] }, ...values });

/** For each parser, some sound files and how to read one. */
export const PARSERS = {
  JSON: {
    seeds: ['[[1,2.5e3,-3],[4,5,6]]', '[["a\\n",null,true],["é",1,{"b64":"aGk="}]]', '[{"a":1,"b":[1,2]},{"c":"x"}]'],
    read(bytes) {
      const json = parseJson(bytes);
      return splitColumns(inferTensor('', json)) ?? readRecords(json, 'the body');
    },
  },
  CSV: {
    seeds: ['a,b,c\n1,2.5,"x,""y"""\r\n3,,z\n', 'sep=;\na;b\n1,5;1.000,25\n="007";NA\n', 'a\tb\t\t\n1\t2\n'],
    read: (bytes) => readCsv(bytes, { header: 'detect' }),
  },
  npy: { seeds: [numbers, strings].map(writeNpy), read: (bytes) => readNpy(bytes) },
  zip: {
    seeds: [0, 6].map((level) =>
      zipSync({ 'x.npy': writeNpy(numbers), 's.npy': writeNpy(strings) }, { level, mtime: 1e12 }),
    ),
    read: readNpz,
  },
  ndlist: { seeds: [writeNdlist([numbers, strings], 'java'), writeNdlist([numbers], 'python')], read: readNdlist },
  protobuf: {
    seeds: [
      {
        a: proto('DT_FLOAT', '2', { float_val: Float32Array.of(1, 2) }),
        b: proto('DT_STRING', '90000', { string_val: strings.data }),
      },
      {
        a: proto('DT_INT64', '70000', { int64_val: BigInt64Array.of(1n, -1n) }),
        b: proto('DT_BOOL', '1', { tensor_content: Buffer.of(0, 1, 0) }),
      },
    ].map((inputs) => PREDICT.request.encode({ model_spec: { name: 'm' }, inputs })),
    read: (bytes, room) => readTensors(PREDICT.request.decode(bytes, room).inputs, room),
  },
};

const HUGE = ['99999999', '\xff\xff\xff\x7f', '\x7f\xff\xff\xff', '\xff\xff\xff\xff\x0f', '\0\0\0\0', '1e999'];

/** Each changes latin1 text at a place. Repeating a piece finds work that grows faster than the file. */
const MUTATIONS = [
  (text, at) => text.slice(0, at),
  (text, at, pick) => text.slice(0, at) + String.fromCharCode(pick(256)) + text.slice(at + 1),
  (text, at, pick) => text.slice(0, at) + HUGE[pick(HUGE.length)] + text.slice(at),
  (text, at, pick) => {
    const huge = HUGE[pick(HUGE.length)];
    return text.slice(0, at) + huge + text.slice(at + huge.length);
  },
  (text, at, pick) => text.slice(0, at) + text.slice(at, at + 1 + pick(12)).repeat(4000) + text.slice(at),
];

const heapBytes = () => getHeapStatistics().used_heap_size + getHeapStatistics().external_memory;

/** Reads spoiled files, and gives for each what it cost. `asked` is what the parser asked for before it allocated. */
export function* fuzz({ seeds, read }, count, seed = 1) {
  let state = seed;
  const pick = (below) => {
    state = (state * 48_271) % 0x7fffffff;
    return state % below;
  };
  for (let run = 0; run < count; run++) {
    let text = Buffer.from(seeds[pick(seeds.length)]).toString('latin1');
    for (let left = pick(3); left >= 0; left--)
      text = MUTATIONS[pick(MUTATIONS.length)](text, pick(text.length + 1), pick);
    const bytes = Buffer.from(text, 'latin1');

    let asked = 0;
    const room = (more) => {
      if (asked + more > LIMIT) throw neverFits(LIMIT);
      asked += more;
    };
    const usual = setMeter(room);
    let status = 200;
    const [before, startedAt] = [heapBytes(), performance.now()];
    try {
      read(bytes, room);
    } catch (error) {
      status = error instanceof GatewayError ? error.status : 500;
    }
    const ms = performance.now() - startedAt;
    setMeter(usual);
    yield { bytes, status, asked, allocated: heapBytes() - before, ms };
  }
}
