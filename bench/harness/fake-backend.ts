// A V2 server that answers at once. `sum` adds up each row of `x`, and `echo` returns it.
// `twice` doubles it, but fails for a negative value: with that status or, for -1, by dropping the connection.
// `per-row` and `slow-start` are `sum` with a wait, and have no metadata.
// `sink`, `slow` and `vast` read nothing, and answer at once, after a wait, and with 10 MB.
// Arguments: the port, then `binary` to offer binary tensors.
import { createServer, type ServerResponse } from 'node:http';
import { bytesOf, floatsOf, JSON_HEADERS, JSON_LENGTH } from './traffic.js';

interface Body {
  id?: string;
  inputs: [{ shape: [number, number]; data?: number[] }];
}

const [port, mode] = process.argv.slice(2);
const tensor = (name: string, width: number) => [{ name, datatype: 'FP32', shape: [-1, width] }];
const PAGES: Record<string, unknown> = {
  '/v2': { name: 'fake', extensions: mode === 'binary' ? ['binary_tensor_data'] : [] },
  '/v2/health/ready': {},
  ...Object.fromEntries(
    ['sum', 'echo', 'twice', 'per-row', 'slow-start', 'sink', 'slow', 'vast'].map((name) => [
      `/v2/models/${name}/ready`,
      {},
    ]),
  ),
  '/v2/models/twice': { name: 'twice', inputs: tensor('x', 2), outputs: tensor('y', 2) },
  '/v2/models/sum': { name: 'sum', inputs: tensor('x', -1), outputs: tensor('y', 1) },
  '/v2/models/echo': { name: 'echo', inputs: tensor('x', -1), outputs: tensor('y', -1) },
};

const ONE = JSON.stringify({ outputs: [{ name: 'y', datatype: 'FP32', shape: [1], data: [1] }] });
const CANNED: Record<string, { body: Buffer; afterMs: number }> = {
  sink: { body: Buffer.from(ONE), afterMs: 0 },
  slow: { body: Buffer.from(ONE), afterMs: 3000 },
  vast: { body: Buffer.from(ONE.padEnd(1e7)), afterMs: 0 },
};

function sendJson(reply: ServerResponse, status: number, value: unknown): void {
  const text = JSON.stringify(value);
  reply.writeHead(status, { ...JSON_HEADERS, 'content-length': Buffer.byteLength(text) }).end(text);
}

function rowSums(values: ArrayLike<number>, [rows, width]: [number, number]): number[] {
  const sums = new Array<number>(rows).fill(0);
  for (let at = 0; at < values.length; at++) sums[Math.floor(at / width)]! += values[at]!;
  return sums;
}

let slowStarts = 0;

function infer(model: string, bytes: Buffer, jsonLength: number, reply: ServerResponse): void {
  const { id, inputs } = JSON.parse(bytes.toString('utf8', 0, jsonLength)) as Body;
  const { shape, data } = inputs[0];
  const values = data ?? floatsOf(bytes.subarray(jsonLength));
  const poison = model === 'twice' ? data?.find((value) => value < 0) : undefined;
  if (poison !== undefined) {
    if (poison === -1) reply.destroy();
    else sendJson(reply, -poison, { error: 'poisoned' });
    return;
  }
  const result =
    model === 'echo' ? values : model === 'twice' ? values.map((value) => 2 * value) : rowSums(values, shape);
  const output = { name: 'y', datatype: 'FP32', shape: [shape[0], result.length / shape[0]] };
  if (data) {
    const answer = () => sendJson(reply, 200, { model_name: model, id, outputs: [{ ...output, data: result }] });
    if (model === 'per-row') setTimeout(answer, 100 * shape[0]);
    else if (model === 'slow-start') setTimeout(answer, slowStarts++ === 0 ? 2000 : 8);
    else answer();
    return;
  }
  const raw = bytesOf(new Float32Array(result));
  const outputs = [{ ...output, parameters: { binary_data_size: raw.length } }];
  const json = Buffer.from(JSON.stringify({ model_name: model, id, outputs }));
  const headers = { [JSON_LENGTH]: json.length, 'content-length': json.length + raw.length };
  reply.writeHead(200, { 'content-type': 'application/octet-stream', ...headers }).end(Buffer.concat([json, raw]));
}

createServer({ keepAliveTimeout: 600_000 }, (request, reply) => {
  const path = request.url!;
  if (request.method === 'GET') {
    sendJson(reply, path in PAGES ? 200 : 404, PAGES[path] ?? { error: 'not found' });
    return;
  }
  const canned = CANNED[path.split('/')[3]!];
  if (canned) {
    const answer = () =>
      reply.writeHead(200, { ...JSON_HEADERS, 'content-length': canned.body.length }).end(canned.body);
    request.resume().on('end', () => setTimeout(answer, canned.afterMs));
    return;
  }
  const chunks: Buffer[] = [];
  request.on('data', (chunk: Buffer) => chunks.push(chunk));
  request.on('end', () => {
    const bytes = Buffer.concat(chunks);
    infer(path.split('/')[3]!, bytes, Number(request.headers[JSON_LENGTH] ?? bytes.length), reply);
  });
}).listen(Number(port), '127.0.0.1');
