import type { BackendSettings, RemoteSettings } from '../config/backend-schema.js';
import { fingerprintOf, stampOf } from '../config/files.js';
import type { Clock } from '../core/clock.js';
import type { Replica, Traits } from '../core/replica.js';
import type { Signature } from '../core/signature.js';
import { backendTypeOf } from '../protocols/derived.js';
import type { GrpcType, HttpType } from '../protocols/descriptor.js';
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
  /** Where it is known without asking a server. */
  readonly signature?: Signature;
  /** Whether a file that its model refers to, and that no config names, has changed since it was opened. */
  isStale(): boolean;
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
  const type = backendTypeOf(settings);
  if (type.transport === 'local') {
    const { openLocal } = await import('./local/replica.js');
    const traits = type.open(settings);
    const replica = await openLocal(traits, (message) => log.warn({ backend: name }, message));
    const stamps = () => replica.files.map(stampOf).join();
    const opened = stamps();
    return {
      ...common,
      traits,
      replica,
      signature: replica.signature,
      isStale: () => stamps() !== opened,
      peers: () => [],
    };
  }

  const remote = settings as RemoteSettings;
  const { traits, connect } = await transportOf(type, remote, clock);
  const roster = new Roster({
    endpoints: endpointsOf(remote),
    connect,
    resolve: remote.dns ? env.resolve : undefined,
    intervalMs: remote.healthInterval,
    clock,
    onChange(peer, up) {
      log[up ? 'info' : 'warn']({ backend: name, replica: peer.name }, up ? 'replica is back' : 'replica is ejected');
    },
  });
  metrics.retries.inc({ backend: name }, 0);
  const replica = new ReplicaSet(roster, clock, () => metrics.retries.inc({ backend: name }));
  return { ...common, traits, replica, isStale: () => false, peers: () => roster.peers };
}

interface Transport {
  readonly traits: Traits;
  connect(endpoint: Endpoint): Replica;
}

async function transportOf(type: HttpType | GrpcType, settings: RemoteSettings, clock: Clock): Promise<Transport> {
  if (type.transport === 'http') {
    if (settings.url.some((url) => !url.startsWith('http')))
      throw new Error(`a ${type.type} backend needs an http(s) URL`);
    const backend = type.open(settings);
    return { traits: backend, connect: (endpoint) => new HttpReplica(backend, settings, endpoint) };
  }
  // Imported on demand, so that a gateway without gRPC never loads its libraries.
  const { GrpcReplica } = await import('./grpc/replica.js');
  const backend = await type.open(settings);
  return { traits: backend, connect: (endpoint) => new GrpcReplica(backend, settings, endpoint, clock) };
}
