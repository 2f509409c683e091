import { once } from 'node:events';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import sharp from 'sharp';
import { Agent, request } from 'undici';
import { freePorts } from '../test/interop/peers/process.js';
import { bareGrpc, grpcFrame, gzipOf, MiB, npzOf, tftensorOf } from '../test/support/bombs.js';
import { startBystander } from './harness/bystander.js';
import type { Comparison, Row } from './harness/comparison.js';
import { peakMb, residentMb } from './harness/proc.js';
import { startFake, startGateway } from './harness/servers.js';
import { figure } from './harness/spread.js';

const KEY = { 'x-api-key': 'k' };
const JSON_TYPE = { 'content-type': 'application/json' };
/** Long enough for the thread of large requests to end. */
const REST_MS = 15_000;

interface Target {
  readonly url: string;
  readonly port: number;
  readonly grpcPort: number;
  /** Resolves when the load is to stop. */
  readonly over: Promise<unknown>;
}
type Load = (target: Target) => Promise<unknown>;

/** Looping clients, which take only an answer, a 413 or a 503 for one. */
const posting =
  (clients: number, path: string, body: Buffer | string, headers: Record<string, string>): Load =>
  async ({ url, over }) => {
    const dispatcher = new Agent();
    void over.then(() => dispatcher.destroy());
    const client = async (): Promise<void> => {
      while (!dispatcher.destroyed) {
        const reply = await request(url + path, { method: 'POST', body, headers: { ...KEY, ...headers }, dispatcher });
        const text = await reply.body.text();
        if (![200, 413, 503].includes(reply.statusCode))
          throw new Error(`${path} answered ${reply.statusCode}: ${text}`);
        await sleep(500);
      }
    };
    await Promise.all(
      Array.from({ length: clients }, () => client().catch((error) => dispatcher.destroyed || Promise.reject(error))),
    );
  };

/** Each client writes these bytes and reads nothing. */
const writing =
  (clients: number, bytes: Buffer | string): Load =>
  async ({ port, over }) => {
    const sockets = Array.from({ length: clients }, () =>
      connect(port, '127.0.0.1')
        .on('error', () => undefined)
        .pause(),
    );
    await Promise.all(sockets.map((socket) => once(socket, 'connect').then(() => socket.write(bytes))));
    await over;
    for (const socket of sockets) socket.destroy();
  };

/** Half of the calls have a key. */
const calling =
  (calls: number, frame: Buffer, end: boolean): Load =>
  async ({ grpcPort, over }) => {
    const clients = Array.from({ length: calls }, (_, at) => {
      const client = bareGrpc(grpcPort);
      client.call(frame, { end, headers: { 'grpc-encoding': 'gzip', ...(at % 2 ? KEY : {}) } });
      return client;
    });
    await over;
    for (const client of clients) client.close();
  };

async function loads(): Promise<Record<string, Load>> {
  const head = (model: string, framing: string) =>
    `POST /v2/models/${model}/infer HTTP/1.1\r\nhost: bench\r\nx-api-key: k\r\n${framing}\r\n\r\n`;
  const row = '{"inputs":[{"name":"x","datatype":"FP32","shape":[1,1],"data":[1]}]}';
  const png = await sharp({ create: { width: 1, height: 1, channels: 3, background: 'red' } })
    .png()
    .toBuffer();
  return {
    '120 gzipped gRPC messages of 60 MB': calling(
      120,
      grpcFrame(gzipSync(Buffer.alloc(60 * MiB)), { compressed: true }),
      true,
    ),
    '120 gRPC messages that stop after 50 of their 60 MB': calling(
      120,
      grpcFrame(Buffer.alloc(50 * MiB), { length: 60 * MiB }),
      false,
    ),
    '60 clients, a `tftensor` of 60 MB in 100 bytes': posting(
      60,
      '/seldon/slow/predict',
      tftensorOf(60 * MiB),
      JSON_TYPE,
    ),
    '60 clients, an npz that inflates to 60 MB': posting(60, '/djl/slow/predictions/slow', npzOf(60 * MiB, 'UINT8'), {
      'content-type': 'tensor/npz',
    }),
    '60 clients, gzip that inflates to 60 MB': posting(60, '/v2/models/slow/infer', gzipOf(60 * MiB), {
      ...JSON_TYPE,
      'content-encoding': 'gzip',
    }),
    '400 clients, a PNG of one pixel for a 1024x1024 input': posting(400, '/torchserve/image/predictions/image', png, {
      'content-type': 'image/png',
    }),
    '10 bodies of 2 MB in chunks of one byte': writing(
      10,
      head('slow', 'transfer-encoding: chunked') + '1\r\n \r\n'.repeat(2e6),
    ),
    '400 callers that never read their 10 MB replies': writing(
      400,
      head('vast', `content-length: ${row.length}`) + row,
    ),
  };
}

export const floods: Comparison = async (run) => {
  const fake = await run.own(startFake('binary'));
  const each = await loads();
  const all: Load = (target) => Promise.all(Object.values(each).map((load) => load(target)));
  const inputs = [{ name: 'x', datatype: 'FP32' as const, shape: [-1, 3, 1024, 1024] }];
  const models = { sum: {}, slow: {}, vast: {}, image: { upstreamModel: 'slow', inputs } };
  const rows: Row[] = [];
  for (const [what, load] of Object.entries({ ...each, 'All at once': all })) {
    const { grpcPort } = await freePorts('grpcPort');
    const gateway = await run.own(
      startGateway({ type: 'v2', url: fake.url }, models, { grpcPort, auth: { keys: [{ key: 'k' }] } }),
    );
    const { url, pid } = gateway;
    const bystander = startBystander(url, KEY);
    const over = sleep(1000 * run.seconds(load === all ? 30 : 12));
    const peak = await peakMb(pid, async () => {
      await load({ url, port: Number(new URL(url).port), grpcPort, over });
      await bystander.waits().finally(bystander.stop);
      await sleep(REST_MS);
    });
    const after = residentMb(pid);
    await gateway.stop();
    const measured = `${figure(peak)} MB; then ${figure(after)} MB`;
    console.error(`  ${what}: ${measured}`);
    rows.push({ what, measured, target: 'under 1,500; 400', met: peak < 1500 && after < 400 });
  }
  return rows;
};
