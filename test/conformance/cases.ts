const column = (name, datatype, width = undefined) => ({ name, datatype, shape: width ? [-1, width] : [-1] });

const TABLE = [column('age', 'INT64'), column('income', 'FP64'), column('city', 'BYTES'), column('member', 'BOOL')];

/** The model throws on a row that holds this. */
export const POISON = -666n;

/**
 * Every model echoes each input as `<name>_out`. `row(n, at)` gives a value per input for a request's row `at`, unique to `n`.
 *
 * Integers are bigints and floats are numbers. `spoil` gives the row of the one caller who has to fail, with `fails`.
 */
export const CASES = [
  { id: 'floats', inputs: [column('x', 'FP32', 3)], row: (n) => [[n, 0.1, -1.5e-7]] },
  {
    id: 'int64',
    inputs: [column('x', 'INT64', 3)],
    row: (n) => [[2n ** 53n + 1n, -(2n ** 63n), 2n ** 63n - BigInt(n)]],
  },
  { id: 'uint64', inputs: [column('x', 'UINT64', 2)], row: (n) => [[2n ** 64n - 1n, BigInt(n)]] },
  { id: 'non-finite', inputs: [column('x', 'FP64', 4)], row: (n) => [[Number.NaN, Infinity, -Infinity, n]] },
  {
    id: 'named-inputs',
    inputs: [column('tokens', 'INT64', 2), column('weight', 'FP64')],
    row: (n) => [[BigInt(n), -7n], n],
  },
  { id: 'strings', inputs: [column('text', 'BYTES')], row: (n) => [`東京 "${n}", \\ 🙂\nend`] },
  {
    id: 'bytes',
    inputs: [{ ...column('image', 'BYTES'), contentType: 'base64' }],
    row: (n) => [Buffer.from([0xff, 0, 0xfe, n >> 8, n & 0xff, ...Array(60).keys()])],
    // Several protocols write bytes as base64 strings, which only a signature tells from text.
    needsSignature: true,
  },
  { id: 'table', table: true, inputs: TABLE, row: (n) => [BigInt(n), n, `São Paulo, "${n}"`, n % 2 === 0] },
  { id: 'null-number', table: true, inputs: TABLE, row: (n, at) => [BigInt(n), at ? 0.5 : null, 'Oslo', true] },
  { id: 'null-text', table: true, inputs: TABLE, row: (n, at) => [BigInt(n), 0.5, at ? 'Oslo' : null, true] },
  {
    id: 'model-throws',
    inputs: [column('x', 'INT64', 2)],
    row: (n) => [[BigInt(n), 424242n]],
    spoil: () => [[POISON, 1n]],
    fails: 502,
  },
  {
    id: 'wrong-value',
    inputs: [column('x', 'INT32', 2)],
    row: (n) => [[BigInt(n), 424242n]],
    spoil: () => [[2n ** 31n, 1n]],
    spoiledType: 'INT64',
    fails: 400,
    needsSignature: true,
  },
].map((kase) => ({ ...kase, outputs: kase.inputs.map((input) => ({ ...input, name: outputName(input) })) }));

/** TF Serving writes an output as bytes only if its name ends in `_bytes`. */
function outputName({ name, contentType }) {
  return `${name}_${contentType === 'base64' ? 'bytes' : 'out'}`;
}

export const isNumeric = ({ inputs }) => inputs.every(({ datatype }) => datatype !== 'BYTES');
