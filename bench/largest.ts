import { setTimeout as sleep } from 'node:timers/promises';
import sharp from 'sharp';
import { request } from 'undici';
import { writeNdlist } from '../src/codecs/arrays/ndlist.js';
import { writeNpy } from '../src/codecs/arrays/npy.js';
import { rpcOf } from '../src/codecs/protobuf/codec.js';
import { collectGarbage } from '../src/core/garbage.js';
import { freePorts } from '../test/interop/peers/process.js';
import { bareGrpc, grpcFrame, gzipOf, MiB, npzOf, tftensorOf } from '../test/support/bombs.js';
import { startBystander } from './harness/bystander.js';
import type { Comparison, Row } from './harness/comparison.js';
import { peakMb } from './harness/proc.js';
import { startFake, startGateway } from './harness/servers.js';
import { figure, quantile } from './harness/spread.js';
import { translatedSum } from './harness/traffic.js';
import { wrk } from './harness/wrk.js';

/** Just under the default `maxBodySize`. */
const SIZE = 63 * MiB;

/** Sends one request, and gives its status. */
type Send = (url: string, grpcPort: number) => Promise<string>;

function http(path: string, type: string, body: Buffer | string, more = {}): Send {
  const bytes = Buffer.from(body);
  return async (url) => {
    const reply = await request(url + path, {
      method: 'POST',
      body: bytes,
      headers: { 'content-type': type, ...more },
    });
    await reply.body.dump({ limit: 2 ** 30 });
    return String(reply.statusCode);
  };
}

function grpc(input: object): Send {
  const { request: codec } = rpcOf('inference.GRPCInferenceService', 'ModelInfer');
  const frame = grpcFrame(codec.encode({ model_name: 'sink', inputs: [{ name: 'x', ...input }] }));
  return async (_, port) => {
    const client = bareGrpc(port);
    const { code } = await client.call(frame).status.finally(client.close);
    return code === 0 ? 'OK' : `gRPC ${code}`;
  };
}

const filled = (head: string, item: string, tail: string) => head + item.repeat(Math.floor(SIZE / item.length)) + tail;
const COLUMNS = [...'abcdefghijklmnopqrstuvwxyz'];
const tableRows = () =>
  Array.from({ length: 200_000 }, (_, row) =>
    COLUMNS.map((_, at) => (at > 22 ? `t${row % 97}` : ((row * at) % 3989) / 4)),
  );
const floats = { name: '', datatype: 'FP32' as const, shape: [1, SIZE / 4], data: new Float32Array(SIZE / 4) };
const JSON_TYPE = 'application/json';
const [PREDICT, MLFLOW, DJL] = ['/v1/models/sink:predict', '/mlflow/sink/invocations', '/djl/sink/predictions/sink'];

const REQUESTS: Record<string, () => Send | Promise<Send>> = {
  'JSON, a list of numbers': () => http(PREDICT, JSON_TYPE, filled('{"instances":[[', '0.1234567,', '1]]}')),
  'JSON, strings': () => http(PREDICT, JSON_TYPE, filled('{"instances":[', '"a sentence of some length",', '""]}')),
  'JSON, `parameters`': () =>
    http('/v2/models/typed/infer', JSON_TYPE, filled('{"inputs":[],"parameters":{"a":[', '"some text",', '0]}}')),
  '200,000 x 26 as CSV': () => http(MLFLOW, 'text/csv', [COLUMNS, ...tableRows()].join('\n')),
  '200,000 x 26 as `dataframe_split`': () =>
    http(MLFLOW, JSON_TYPE, JSON.stringify({ dataframe_split: { columns: COLUMNS, data: tableRows() } })),
  '200,000 x 26 as `dataframe_records`': () => {
    const records = tableRows().map((row) => Object.fromEntries(row.map((cell, at) => [COLUMNS[at], cell])));
    return http(MLFLOW, JSON_TYPE, JSON.stringify({ dataframe_records: records }));
  },
  'JSON Lines': () =>
    http('/sagemaker/sink/invocations', 'application/jsonlines', filled('', `[${Array(16).fill(0.123456)}]\n`, '')),
  gzip: () => http('/v2/models/sink/infer', JSON_TYPE, gzipOf(SIZE), { 'content-encoding': 'gzip' }),
  '`tftensor`': () => http('/seldon/sink/predict', JSON_TYPE, tftensorOf(SIZE)),
  npy: () => http(DJL, 'application/x-npy', writeNpy(floats)),
  'npz of booleans': () => http(DJL, 'tensor/npz', npzOf(SIZE)),
  ndlist: () => http(DJL, 'tensor/ndlist', writeNdlist([floats], 'java')),
  'A form': () =>
    http(
      '/torchserve/sink/predictions/sink',
      'multipart/form-data; boundary=b',
      filled('--b\r\ncontent-disposition: form-data; name="data"; filename="f"\r\n\r\n', 'abc', '\r\n--b--\r\n'),
    ),
  'A PNG of 49 megapixels': async () => {
    const png = await sharp({ create: { width: 7000, height: 7000, channels: 4, background: '#f008' } })
      .png()
      .toBuffer();
    return http('/torchserve/image/predictions/image', 'image/png', png);
  },
  'gRPC, varints': () =>
    grpc({
      datatype: 'INT32',
      shape: BigInt64Array.of(BigInt(SIZE / 2)),
      contents: { int_contents: new Int32Array(SIZE / 2).fill(200) },
    }),
  'gRPC, strings': () =>
    grpc({
      datatype: 'BYTES',
      shape: BigInt64Array.of(2_000_000n),
      contents: { bytes_contents: Array(2e6).fill(Buffer.alloc(30, 'a')) },
    }),
};

export const largest: Comparison = async (run) => {
  const fake = await run.own(startFake('binary'));
  const { grpcPort } = await freePorts('grpcPort');
  const inputs = [{ name: 'x', datatype: 'FP32' as const, shape: [-1, 3, 1024, 1024] }];
  const models = {
    sum: { backend: 'quiet' },
    sink: { outputs: [{ name: 'y', shared: true }] },
    typed: { upstreamModel: 'sink', batching: true },
    image: { upstreamModel: 'sink', inputs },
  };
  const backends = { quiet: { type: 'v2' as const, url: (await run.own(startFake())).url } };
  const { url, pid } = await run.own(startGateway({ type: 'v2', url: fake.url }, models, { grpcPort, backends }));
  await wrk(url, translatedSum(), 8, 2);
  const bystander = startBystander(url);
  const rows: Row[] = [];
  try {
    for (const [what, make] of Object.entries(REQUESTS)) {
      const send = await make();
      // Or this process would collect what it made the body of during the upload, on the same cores.
      collectGarbage();
      await sleep(1000);
      await bystander.waits();
      const sentAt = performance.now();
      let status = '';
      const peak = await peakMb(pid, async () => {
        status = await send(url, grpcPort);
      });
      const seconds = (performance.now() - sentAt) / 1000;
      // What it leaves behind is collected just afterwards.
      await sleep(200);
      const { live, small } = await bystander.waits();
      const [longest, p99] = [Math.max(...live), quantile(small, 0.99)];
      rows.push({
        what: `${what}: ${status} in ${figure(seconds)} s, at ${figure(peak)} MB`,
        measured: `${figure(longest)} ms; ${figure(p99)} ms`,
        target: '100; under 50',
        met: longest <= 100 && p99 < 50,
      });
    }
  } finally {
    await bystander.stop();
  }
  return rows;
};
