import { expect, test } from 'vitest';
import { BACKENDS } from './backends.js';
import { CASES } from './cases.js';
import { CLIENTS } from './clients.js';
import { CHANGES, REFUSALS, UNSHARED } from './limits.js';
import { recording } from './recorded.js';

const code = (names) => names.map((name) => name.replace(/^\S+/, '`$&`')).join(', ');
const met = (title, server) => `${title} ${recording(server).version}`;

const REAL_SERVERS = [
  [['v2'], [met('Triton', 'triton'), met('MLServer', 'mlserver'), met('KServe', 'kserve')].join(', ')],
  [['v2-grpc'], [met('Triton', 'triton'), met('MLServer', 'mlserver')].join(', ')],
  [['kserve-v1'], met('KServe', 'kserve')],
  [['seldon'], `${met("Seldon Core's Python microservice", 'seldon')}; not the executor`],
  [['mlflow'], met('MLflow', 'mlflow')],
  [['mlflow1'], met('MLflow', 'mlflow1')],
  [['torchserve'], met('TorchServe', 'torchserve')],
  [
    ['alibi-detect'],
    `${met("MLServer's alibi-detect runtime", 'alibi-detect')} as the backend; not the old endpoint itself`,
  ],
  [
    ['tfserving', 'tfserving-grpc'],
    '**None.** No TF Serving binary could be installed; the fake follows its source. By that, its REST parser may miss the last bits of an FP64 value, which gRPC keeps',
  ],
  [['djl'], '**None.** DJL Serving could not be installed; the fake follows its source'],
  [['sagemaker'], "AWS's inference toolkit on Multi Model Server, as in its framework containers; no hosted endpoint"],
];

const DELIBERATE = [
  [
    'Quoted CSV',
    "SageMaker's default writer leaves a comma within a cell unquoted",
    'quotes around that cell, with a declared datatype or shape',
    'The gateway then writes the answer, and a reader would otherwise split the cell',
  ],
  [
    'Mixed columns',
    "SageMaker's default reader makes records of a CSV whose columns differ in type",
    'a matrix of the same numbers, with one input of a declared datatype or shape',
    'The config says that the model takes one tensor',
  ],
  [
    'One line of CSV',
    "SageMaker's default reader gives the model a vector, or a bare value, with no axis of rows",
    'one row of a matrix, in a merged call or with a declared datatype or shape',
    'That is what the same line is among others, and merging such lines is what batching is for',
  ],
  [
    'Corrupted value',
    'A value does not fit its declared V2 type, as 1.5 for `INT32`. The server bends it',
    '400',
    'A wrong value with a 200 is worse than an error',
  ],
  [
    'Garbled strings',
    'MLServer gets `BYTES` as nested lists, as `{"b64": ...}` or with no content type, and cuts the strings up or drops them',
    'The strings arrive whole',
    'The gateway writes V2 flat, and marks text as text',
  ],
  [
    'Empty last column',
    'Each line of a CSV ends in a comma, and the server reads a further column',
    'Dropped, where the declared `inputs` have no place for it',
    'Spreadsheets save such lines',
  ],
  [
    'Clearer refusal',
    'The server refuses a request, with any status',
    '400',
    "The gateway saw the fault first, and it is the caller's",
  ],
  [
    "Model's failure",
    'A decoded request makes the server answer 5xx',
    '502',
    'Tells a failure behind the gateway from one in it',
  ],
  [
    'Mended request',
    'The server refuses a form that the gateway can fit to the signature, such as a flat row',
    '200',
    'This is what lets any client reach any backend',
  ],
];

function table(header, rows) {
  return [header, header.map(() => '---'), ...rows].map((cells) => `| ${cells.join(' | ')} |`).join('\n');
}

function limitRow({ cases, frontends, backends, signed, why }, result) {
  const [what, from, to] = [cases, frontends, backends].map((names) => (names ? code(names) : 'any'));
  return [signed === false ? `${what}, with no signature` : what, from, to, result, why];
}

const PAGE = `# Compatibility

<!-- Generated from test/conformance. To update it: npx vitest run test/conformance/page -u -->

Any frontend reaches any backend. \`npm test\` sends each case over each pair, alone and batched, with a signature and,
where the server may lack one, without. It checks what the model saw, what the caller got, and that batched callers
shared a call. The servers in that test are fakes, built on recorded replies where a real server could be run.

- **Frontends:** ${code(Object.keys(CLIENTS))}
- **Backends:** ${code(Object.keys(BACKENDS))}, and \`onnx\` for \`floats\` and \`strings\`
- **Cases:** ${code(CASES.map(({ id }) => id))}

## What a pair cannot carry

Every other case arrives exactly and is batched. Over gRPC, 400 is \`INVALID_ARGUMENT\` and 502 is \`INTERNAL\`.

${table(
  ['Case', 'From', 'To', 'Result', 'Why'],
  [
    ...REFUSALS.map((limit) => limitRow(limit, limit.status)),
    ...CHANGES.map((limit) => limitRow(limit, 'another form')),
    ...UNSHARED.map((limit) => limitRow(limit, 'not batched')),
  ],
)}

MLflow and several other JSON protocols write bytes as base64 strings, which look like any text. For such bytes to
cross a bridge, declare the input or output with \`contentType: base64\`, or as \`binary\` in an \`MLmodel\` file.
Otherwise the string crosses as text. The \`bytes\` case runs with that declaration.

## Real servers

[The interop tests](../test/interop/README.md) run these. \`json\` is the gateway's own protocol.

${table(
  ['Protocol', 'Real server'],
  REAL_SERVERS.map(([protocols, server]) => [code(protocols), server]),
)}

## Deliberate differences

A seeded differential test serves a model that reports what it was given on each of MLflow 3 and 1, MLServer, KServe,
Seldon, TorchServe, Triton and SageMaker's toolkit. It sends requests in the server's own forms, sound and unsound,
directly and then ten at a time through the gateway, with batching off and on, with and without a signature. CI sends
2,000 per server; 12,500 each, or 100,000 in all, have the same outcome. Status and values agree, but for these:

${table(['Name', 'Directly', 'Through the gateway', 'Why'], DELIBERATE)}
`;

test('the compatibility page says what the conformance tests assert', async () => {
  await expect(PAGE).toMatchFileSnapshot('../../docs/compatibility.md');
});
