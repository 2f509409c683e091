import type { BackendSettings, LocalSettings, RemoteSettings } from '../config/backend-schema.js';
import { fingerprintOf, stampOf } from '../config/files.js';
import type { Replica } from '../core/replica.js';
import type { Signature } from '../core/signature.js';
import type { Peer } from './balancing/balancer.js';
import { ReplicaSet } from './balancing/replica-set.js';
import { Roster } from './balancing/roster.js';
import { endpointsOf } from './endpoint.js';
import type { Environment } from './environment.js';
import type { Speaker } from './transport.js';
import { transportOf } from './transport.js';

/** An opened backend. Reloads that leave it unchanged share it, so it keeps its connections and what it has learned. */
export interface Upstream extends Speaker {
  readonly settings: BackendSettings;
  readonly fingerprint: string;
  readonly replica: Replica;
  /** Where it is known without asking a server. */
  readonly signature?: Signature;
  /** The hash of a local model's files. */
  readonly identity?: string;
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
  const transport = await transportOf(settings);
  const { traits, speak } = transport;
  const common = { settings, fingerprint: upstreamFingerprint(settings), users: 0, traits, speak };
  if ('local' in transport) {
    const { openLocal } = await import('./local/replica.js');
    const replica = await openLocal(
      transport.local,
      settings as LocalSettings,
      (message) => log.warn({ backend: name }, message),
      (model, inputs, context) => env.callModel(name, model, inputs, context),
    );
    const { files, signature, identity } = replica.description;
    const stamps = () => files.map((file) => stampOf(file)).join();
    const opened = stamps();
    return { ...common, replica, signature, identity, isStale: () => stamps() !== opened, peers: () => [] };
  }

  const remote = settings as RemoteSettings;
  const roster = new Roster({
    endpoints: endpointsOf(remote),
    connect: (endpoint) => transport.connect(endpoint, clock),
    resolve: remote.dns ? env.resolve : undefined,
    intervalMs: remote.healthInterval,
    clock,
    onChange(peer, up) {
      log[up ? 'info' : 'warn']({ backend: name, replica: peer.name }, up ? 'replica is back' : 'replica is ejected');
    },
  });
  metrics.retries.inc({ backend: name }, 0);
  const replica = new ReplicaSet(roster, clock, () => metrics.retries.inc({ backend: name }));
  return { ...common, replica, isStale: () => false, peers: () => roster.peers };
}
