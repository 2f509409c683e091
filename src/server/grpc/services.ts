import {
  type MethodDefinition,
  Server,
  type ServerDuplexStream,
  type ServerWritableStream,
  type ServiceDefinition,
  type UntypedHandleCall,
  type UntypedServiceImplementation,
} from '@grpc/grpc-js';
import { protoPath as HEALTH_PROTO, HealthImplementation } from 'grpc-health-check';
import { PROTO_FILES, type Rpc } from '../../codecs/protobuf/codec.js';
import { DIALECTS } from '../../protocols/derived.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { GrpcDialect } from './calls.js';
import { inferenceHandler, lookupHandler } from './calls.js';
import { gate } from './gate.js';
import { reflectionOf } from './reflection.js';
import { statusOf } from './status.js';
import { DRAINING, InferenceStream } from './stream.js';

const GRPC_DIALECTS: readonly GrpcDialect[] = await Promise.all(
  DIALECTS.flatMap(({ name, grpc }) => grpc?.().then((frontend) => ({ protocol: name, ...frontend })) ?? []),
);
const HEALTH_SERVICE = 'grpc.health.v1.Health';
const MAX_CALLS_PER_CONNECTION = 4_096;

const asIs = (bytes: Buffer): Buffer => bytes;

/** Every gRPC method of the gateway, on a server that has no port yet. */
export class Services {
  readonly server: Server;
  /** Whatever has been registered, by any route. */
  readonly methods: MethodDefinition<unknown, unknown>[] = [];
  readonly #health = new HealthImplementation();
  /** The names that the health service knows. The empty one stands for the whole server. */
  readonly #names = new Set(['']);
  /** How to end each stream that is open. */
  readonly #streams = new Set<() => void>();
  #draining = false;

  constructor(runtime: Runtime) {
    const open = GRPC_DIALECTS.flatMap(({ lookups }) => lookups.filter((each) => each.open).map(({ rpc }) => rpc.path));
    this.server = new Server({
      interceptors: [gate(runtime, (path) => open.includes(path) || path.startsWith(`/${HEALTH_SERVICE}/`))],
      // It is read for each call, and so follows a reload.
      get 'grpc.max_receive_message_length'() {
        return runtime.deployment.settings.server.maxBodySize;
      },
      'grpc.max_concurrent_streams': MAX_CALLS_PER_CONNECTION,
      'grpc.max_connection_idle_ms': Math.ceil(runtime.deployment.settings.server.keepAliveTimeout),
      'grpc.enable_channelz': 0,
    });

    for (const dialect of GRPC_DIALECTS) {
      const { lookups, inference, stream } = dialect;
      for (const method of lookups) this.#add(method.rpc, false, lookupHandler(runtime, method));
      this.#add(inference.rpc, false, inferenceHandler(runtime, dialect));
      if (!stream) continue;
      this.#add(stream.rpc, true, (call: ServerDuplexStream<Buffer, Buffer>) => {
        const calls = new InferenceStream(runtime, dialect, stream, call);
        this.#track(call, () => calls.drain());
      });
    }
    const host = { addService: this.#addLibrary.bind(this) };
    this.#health.addToServer(host);
    reflectionOf([...PROTO_FILES, HEALTH_PROTO]).addToServer(host);
    this.report('SERVING');
  }

  /** Sets what the health service says. */
  report(status: 'SERVING' | 'NOT_SERVING'): void {
    for (const name of this.#names) this.#health.setStatus(name, status);
  }

  /** Ends every stream once its calls have been answered. No stream would end by itself. */
  drain(): void {
    this.#draining = true;
    for (const end of this.#streams) end();
  }

  #add({ path, service }: Rpc, streams: boolean, handler: UntypedHandleCall): void {
    const method = {
      path,
      requestStream: streams,
      responseStream: streams,
      requestSerialize: asIs,
      requestDeserialize: asIs,
      responseSerialize: asIs,
      responseDeserialize: asIs,
    };
    this.#names.add(service);
    this.#register(method as MethodDefinition<unknown, unknown>, handler);
  }

  #addLibrary(service: ServiceDefinition, handlers: UntypedServiceImplementation): void {
    for (const [name, method] of Object.entries(service)) {
      const handler = (handlers[name] ?? handlers[method.originalName!]) as (call: unknown) => void;
      const tracked = (call: ServerWritableStream<unknown, unknown>): void => {
        handler(call);
        this.#track(call, () => {
          // The library would go on answering a stream that has ended.
          call.removeAllListeners('data');
          call.emit('error', statusOf(DRAINING));
        });
      };
      this.#register(method, method.responseStream ? tracked : handler);
    }
  }

  #register(method: MethodDefinition<unknown, unknown>, handler: UntypedHandleCall): void {
    this.methods.push(method);
    this.server.addService({ method }, { method: handler });
  }

  #track(call: NodeJS.EventEmitter, end: () => void): void {
    this.#streams.add(end);
    call.once('cancelled', () => this.#streams.delete(end));
    if (this.#draining) end();
  }
}
