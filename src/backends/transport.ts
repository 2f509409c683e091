import type { BackendSettings, RemoteSettings } from '../config/backend-schema.js';
import type { Clock } from '../core/clock.js';
import type { Replica, Send, Traits } from '../core/replica.js';
import type { Service } from '../core/service.js';
import { backendTypeOf } from '../protocols/derived.js';
import type { LocalBackend } from '../protocols/local.js';
import type { Endpoint } from './endpoint.js';
import { grpcService } from './grpc/service.js';
import { HttpReplica } from './http/replica.js';
import { httpService } from './http/service.js';
import { localService } from './local/service.js';

/** The half of a backend that deals in values. It opens nothing, so any thread can have one. */
export interface Speaker {
  readonly traits: Traits;
  /** Makes one model's service from its way to send parcels. */
  speak(send: Send): Service;
}

export type Transport = Speaker &
  ({ readonly local: LocalBackend } | { connect(endpoint: Endpoint, clock: Clock): Replica });

/** A transport's parcels reach only its own replicas, so their types may be forgotten on the way. */
export async function transportOf(settings: BackendSettings): Promise<Transport> {
  const type = backendTypeOf(settings);
  if (type.transport === 'local') {
    const local = type.open(settings);
    return { traits: local, local, speak: (send) => localService(send as never) };
  }
  const remote = settings as RemoteSettings;
  if (type.transport === 'http') {
    if (remote.url.some((url) => !url.startsWith('http')))
      throw new Error(`a ${type.type} backend needs an http(s) URL`);
    const backend = type.open(remote);
    return {
      traits: backend,
      speak: (send) => httpService(backend, remote, send as never),
      connect: (endpoint) => new HttpReplica(backend, remote, endpoint),
    };
  }
  // Imported on demand, so that a gateway without gRPC never loads HTTP/2.
  const { GrpcReplica } = await import('./grpc/replica.js');
  const backend = await type.open(remote);
  return {
    traits: backend,
    speak: (send) => grpcService(backend, remote, send as never),
    connect: (endpoint, clock) => new GrpcReplica(backend, remote, endpoint, clock),
  };
}
