import assert from 'node:assert/strict';
import { fileURLToPath } from 'node:url';
import { Client, credentials } from '@grpc/grpc-js';
import { loadSync, type ServiceDefinition } from '@grpc/proto-loader';
import { freePorts, type Peer, startTriton } from '../test/interop/peers/index.js';
import type { Comparison, Row } from './harness/comparison.js';
import { loop } from './harness/loop.js';
import { RELEASE } from './harness/release.js';
import { type Contender, interleave } from './harness/rounds.js';
import { startGateway } from './harness/servers.js';
import { atMost, ratios, spread } from './harness/spread.js';
import { bytesOf } from './harness/traffic.js';

const PROTO = fileURLToPath(new URL('../proto/inference.proto', import.meta.url));
const IMAGE = Float32Array.from({ length: 224 * 224 * 3 }, (_, at) => at / 8);
const DOUBLED = bytesOf(IMAGE.map((value) => value * 2));

/** The request is encoded once, so that the client takes little of the shared cores. */
function caller(client: Client): () => Promise<void> {
  const service = loadSync(PROTO, { keepCase: true })['inference.GRPCInferenceService'] as ServiceDefinition;
  const { path, requestSerialize, responseDeserialize } = service.ModelInfer!;
  const request = requestSerialize({
    model_name: 'double',
    inputs: [{ name: 'x', datatype: 'FP32', shape: [1, IMAGE.length] }],
    raw_input_contents: [bytesOf(IMAGE)],
  });
  return async () => {
    const reply = await new Promise((resolve, reject) => {
      client.makeUnaryRequest(
        path,
        (bytes: Buffer) => bytes,
        responseDeserialize,
        request,
        (error, value) => (error ? reject(error) : resolve(value)),
      );
    });
    assert((reply as { raw_output_contents: Buffer[] }).raw_output_contents[0]!.equals(DOUBLED), 'a wrong answer');
  };
}

export const grpc: Comparison = async (run) => {
  const triton = await run.own(startTriton({ models: ['double'] }));
  const { grpcPort, oldPort } = await freePorts('grpcPort', 'oldPort');
  const backend = { type: 'v2-grpc', url: `grpc://${triton.grpcUrl}` } as const;
  const proxy = await run.own(startGateway(backend, { double: {} }, { grpcPort }));
  const old = await run.own(startGateway(backend, { double: {} }, { grpcPort: oldPort, released: true }));
  const channels = [triton.grpcUrl, `127.0.0.1:${grpcPort}`, `127.0.0.1:${oldPort}`].map(
    (address) => new Client(address, credentials.createInsecure(), { 'grpc.enable_http_proxy': 0 }),
  );
  const calls = channels.map(caller);

  const rows: Row[] = [];
  for (const [clients, label] of [
    [1, '1 client'],
    [8, '8 clients'],
  ] as const) {
    const side = (name: string, servers: Peer[], at: number): Contender => ({
      name: `${label}, ${name}`,
      servers,
      load: (seconds) => loop(clients, seconds, calls[at]!),
    });
    const contenders = [
      side(`Triton ${triton.version} direct`, [triton], 0),
      side('through the gateway', [proxy, triton], 1),
      side(`through ${RELEASE}`, [old, triton], 2),
    ];
    const all = await interleave(run, contenders, { seconds: 2, warmUp: clients === 1 });
    rows.push(
      ...all.map(({ name, perSecond, p50Ms, cpuUs }) => ({
        what: name,
        measured: `${spread(perSecond, 'req/s')}; p50 ${spread(p50Ms, 'ms')}; own CPU ${spread(cpuUs, 'µs')}`,
      })),
      { what: `${label}, throughput over direct`, measured: spread(ratios(all[1]!.perSecond, all[0]!.perSecond), 'x') },
      atMost(`${label}, CPU over ${RELEASE}`, ratios(all[1]!.cpuUs, all[2]!.cpuUs), 0.25, 'x'),
    );
  }
  for (const channel of channels) channel.close();
  return rows;
};
