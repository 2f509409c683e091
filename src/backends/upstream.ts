import type { BackendSettings, RemoteSettings } from '../config/backend-schema.js';
import { fingerprintOf } from '../config/files.js';
import type { Clock } from '../core/clock.js';
import type { Replica, Traits } from '../core/replica.js';
import { httpBackend } from '../protocols/backends.js';
import type { Peer } from './balancing/balancer.js';
import { ReplicaSet } from './balancing/replica-set.js';
import { Roster } from './balancing/roster.js';
import { type Endpoint, endpointsOf } from './endpoint.js';
import type { Environment } from './environment.js';
import { HttpReplica } from './http/replica.js';

/** An opened backend. Reloads that leave it unchanged share it, so it keeps its connections and what it has learned. */
export interface Upstream {
  readonly settings: BackendSettings;
  readonly fingerprint: string;
  readonly traits: Traits;
  readonly replica: Replica;
  peers(): readonly Peer[];
  /** How many deployments hold it. */
  users: number;
}

export function upstreamFingerprint(settings: BackendSettings): string {
  return fingerprintOf({ backends: { settings } });
}

export async function openUpstream(name: string, settings: BackendSettings, env: Environment): Promise<Upstream> {
  const { log, metrics, clock } = env;
  const common = { settings, fingerprint: upstreamFingerprint(settings), users: 0 };
  if (settings.type === 'onnx') {
    const [{ openOnnx }, { ONNX_TRAITS }] = await Promise.all([
      import('./local/replica.js'),
      import('../protocols/onnx/traits.js'),
    ]);
    const replica = await openOnnx(settings, (message) => log.warn({ backend: name }, message));
    return { ...common, traits: ONNX_TRAITS, replica, peers: () => [] };
  }
  const { traits, connect } = await transportOf(settings, clock);
  const roster = new Roster({
    endpoints: endpointsOf(settings),
    connect,
    resolve: settings.dns ? env.resolve : undefined,
    intervalMs: settings.healthInterval,
    clock,
    onChange(peer, up) {
      log[up ? 'info' : 'warn']({ backend: name, replica: peer.name }, up ? 'replica is back' : 'replica is ejected');
    },
  });
  metrics.retries.inc({ backend: name }, 0);
  const replica = new ReplicaSet(roster, clock, () => metrics.retries.inc({ backend: name }));
  return { ...common, traits, replica, peers: () => roster.peers };
}

interface Transport {
  readonly traits: Traits;
  connect(endpoint: Endpoint): Replica;
}

async function transportOf(settings: RemoteSettings, clock: Clock): Promise<Transport> {
  const backend = httpBackend(settings);
  if (!backend) return grpcTransport(settings, clock);
  if (settings.url.some((url) => !url.startsWith('http')))
    throw new Error(`a ${settings.type} backend needs an http(s) URL`);
  return { traits: backend, connect: (endpoint) => new HttpReplica(backend, settings, endpoint) };
}

/** Imported on demand, so that a gateway without gRPC never loads its libraries. */
async function grpcTransport(settings: RemoteSettings, clock: Clock): Promise<Transport> {
  const { GrpcReplica } = await import('./grpc/replica.js');
  const backend =
    settings.type === 'v2-grpc'
      ? (await import('../protocols/v2/grpc-backend.js')).v2GrpcBackend
      : (await import('../protocols/tfserving/grpc-backend.js')).tfservingGrpcBackend;
  return { traits: backend, connect: (endpoint) => new GrpcReplica(backend, settings, endpoint, clock) };
}
