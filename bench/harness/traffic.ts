import { request } from 'undici';
import type { ForestExpected } from '../../test/interop/peers/models.js';
import type { Traffic } from './wrk.js';

export const JSON_LENGTH = 'inference-header-content-length';

/** Flowers of all three species. */
const FLOWERS = [100, 0, 50, 149];
/** Exact in float32, as their sums are. */
const ROWS = [
  [5.25, 3.5, 1.5, 0.25],
  [6.75, 3.25, 5.5, 2.25],
];

export const sum = (values: readonly number[]): number => values.reduce((total, value) => total + value, 0);

export const v2Path = (model: string): string => `/v2/models/${model}/infer`;

const v2Row = (name: string, data: readonly number[]) => ({
  inputs: [{ name, datatype: 'FP32', shape: [1, data.length], data }],
});

export function mlflowForest({ rows, forest }: ForestExpected): Traffic {
  const cases = FLOWERS.map((at) => ({
    body: { inputs: [rows[at]] },
    expected: `"predictions":[${forest.predict[at]}]`,
  }));
  return { path: '/invocations', cases };
}

export function v2Forest(model: string, { rows, forest }: ForestExpected): Traffic {
  const cases = FLOWERS.map((at) => ({ body: v2Row('X', rows[at]!), expected: `"data":[${forest.predict[at]}]` }));
  return { path: v2Path(model), cases };
}

/** One row for the fake backend's `sum`, in its own protocol. */
export const V2_SUM: Traffic = {
  path: v2Path('sum'),
  cases: ROWS.map((row) => ({ body: v2Row('x', row), expected: `"data":[${sum(row)}]` })),
};

/** The same rows in TF Serving's protocol, which the gateway has to translate. */
export function translatedSum(model = 'sum'): Traffic {
  const cases = ROWS.map((row) => ({ body: { instances: [row] }, expected: `"predictions":[[${sum(row)}]]` }));
  return { path: `/v1/models/${model}:predict`, cases };
}

/** Gives the body of a 200, without its JSON part where binary tensors follow that. */
export async function post(url: string, body: Buffer, headers: Record<string, string>): Promise<Buffer> {
  const reply = await request(url, { method: 'POST', body, headers });
  const bytes = Buffer.from(await reply.body.arrayBuffer());
  if (reply.statusCode !== 200) throw new Error(`${url} answered ${reply.statusCode}: ${bytes}`);
  return bytes.subarray(Number(reply.headers[JSON_LENGTH] ?? 0));
}

export const JSON_HEADERS = { 'content-type': 'application/json' };

export const bytesOf = (data: Float32Array): Buffer => Buffer.from(data.buffer, data.byteOffset, data.byteLength);

export const floatsOf = (bytes: Buffer): Float32Array => new Float32Array(new Uint8Array(bytes).buffer);
