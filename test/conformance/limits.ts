import { bare, fromLists } from './columns.js';
import { parse } from './json.js';

const GRPC = ['v2-grpc', 'tfserving-grpc'];

/**
 * What some pairs cannot carry. A limit applies where all of its `cases`, `frontends`, `backends` and `signed`
 * match, and the first that applies counts. Each is asserted, so one that no longer holds fails the tests.
 */
export const REFUSALS = [
  {
    cases: ['null-text'],
    frontends: GRPC,
    status: 400,
    why: 'gRPC has no null, and a tensor with too few values is refused.',
  },
  {
    cases: ['null-text'],
    backends: ['v2 (Triton)', 'tfserving', ...GRPC],
    status: 400,
    why: 'The server has no null for text.',
  },
  {
    cases: ['non-finite'],
    backends: ['v2 (MLServer)'],
    status: 400,
    why: 'MLServer cannot read an infinity over REST. NaN is carried.',
  },
  {
    cases: ['non-finite'],
    backends: ['kserve-v1'],
    status: 400,
    why: "KServe's JSON reader refuses NaN and infinities.",
  },
  {
    cases: ['null-number'],
    frontends: GRPC,
    backends: ['kserve-v1'],
    status: 400,
    why: 'Over gRPC a missing number is NaN, which KServe refuses.',
  },
  {
    cases: ['null-number'],
    frontends: GRPC,
    backends: ['djl'],
    status: 502,
    why: "Over gRPC a missing number is NaN, which DJL's Python engine cannot write in a JSON answer.",
  },
];

/** Answers that come in another form. `expected` changes each cell, and `read` finds the columns in the reply. */
export const CHANGES = [
  {
    cases: ['table', 'null-number', 'null-text'],
    backends: ['seldon'],
    signed: false,
    read: (outputs) =>
      Object.keys(outputs).length > 1
        ? outputs
        : fromLists(bare(outputs).map((row) => (Array.isArray(row) ? row : parse(row)))),
    why: "A Seldon answer is one unnamed array. Other protocols' callers get a list per row (as JSON text, over V2 and gRPC) unless the config declares `outputs`.",
  },
  {
    cases: ['non-finite'],
    frontends: ['kserve-v1'],
    expected: (cell) => (Number.isFinite(cell) ? cell : Number.NaN),
    why: 'NaN and infinities in an answer are written as `null`, as KServe writes them.',
  },
];

/** Calls that batching cannot merge. */
export const UNSHARED = [
  {
    backends: ['torchserve'],
    why: 'One request is one item, unless the server has an `envelope`. TorchServe batches by itself.',
  },
  {
    cases: ['bytes'],
    backends: ['seldon', 'djl', 'sagemaker'],
    why: 'A file is the whole body of a call.',
  },
  {
    cases: ['strings'],
    frontends: ['torchserve'],
    backends: ['seldon', 'djl', 'sagemaker'],
    why: 'A `text/plain` body is a file, and goes as one.',
  },
  {
    cases: ['strings'],
    frontends: ['torchserve'],
    signed: false,
    why: 'A `text/plain` body is a file, and only a signature can say that files are rows.',
  },
  {
    cases: ['named-inputs'],
    frontends: ['seldon'],
    backends: ['seldon'],
    why: 'The model sees `jsonData` as its caller sent it: one item.',
  },
];

export function limitOn(limits, { kase, frontend, backend, signed }) {
  return limits.find(
    (limit) =>
      (limit.cases?.includes(kase.id) ?? true) &&
      (limit.frontends?.includes(frontend) ?? true) &&
      (limit.backends?.includes(backend) ?? true) &&
      (limit.signed ?? signed) === signed,
  );
}
