import type { ServiceDefinition } from '@grpc/grpc-js';
import { protoPath as HEALTH_PROTO, HealthImplementation } from 'grpc-health-check';
import { PROTO_FILES } from '../../codecs/protobuf/codec.js';
import { GatewayError, quote, toGatewayError } from '../../core/errors.js';
import type { Runtime } from '../../runtime/runtime.js';
import type { Offload } from '../large/task.js';
import type { GrpcReply } from './calls.js';
import { Inference, readOnly, refusal, serveLookup, serveUnary } from './calls.js';
import { type LibraryHandler, serveLibraryCall, serveLibraryStream } from './library.js';
import { GRPC_DIALECTS } from './methods.js';
import { reflectionOf } from './reflection.js';
import { DRAINING, InferenceStream } from './stream.js';
import type { Wire } from './wire.js';

const HEALTH_SERVICE = 'grpc.health.v1.Health';

interface Route {
  readonly path: string;
  readonly responseStream: boolean;
  serve(wire: Wire): Promise<void>;
}

/** Every gRPC method of the gateway. */
export class Services {
  readonly #routes = new Map<string, Route>();
  readonly #health = new HealthImplementation();
  /** The names that the health service knows. The empty one stands for the whole server. */
  readonly #names = new Set(['']);
  /** How to end each stream that is open. */
  readonly #streams = new Set<() => void>();
  #draining = false;

  constructor(
    private readonly runtime: Runtime,
    offload: Offload,
  ) {
    for (const dialect of GRPC_DIALECTS) {
      const { lookups, inference, stream } = dialect;
      for (const { rpc } of [...lookups, inference]) this.#names.add(rpc.service);
      for (const method of lookups) this.#add(method.rpc.path, false, (wire) => serveLookup(runtime, wire, method));
      this.#add(inference.rpc.path, false, (wire) =>
        serveUnary(runtime, wire, false, async (call) => {
          call.charge();
          const { timeLeftMs } = wire;
          return new Inference(dialect, inference, wire.headers, offload).answer(
            call,
            await readOnly(wire, call.intake),
            timeLeftMs,
          );
        }),
      );
      if (!stream) continue;
      this.#add(stream.rpc.path, true, (wire) => {
        const calls = new InferenceStream(runtime, dialect, stream, wire, offload);
        return this.#serveStream(
          wire,
          false,
          () => calls.serve(),
          () => calls.drain(),
        );
      });
    }
    const host = { addService: this.#addLibrary.bind(this) };
    this.#health.addToServer(host as never);
    reflectionOf([...PROTO_FILES, HEALTH_PROTO]).addToServer(host as never);
    this.report();
  }

  get methods(): Route[] {
    return [...this.#routes.values()];
  }

  serve(wire: Wire): void {
    const path = wire.header(':path') ?? '';
    const route = this.#routes.get(path);
    if (route) route.serve(wire).catch((error: unknown) => wire.end(toGatewayError(error)));
    else wire.end(new GatewayError('not_implemented', `no method ${quote(path)}`));
  }

  /** Has the health service say whether the gateway is accepting calls. */
  report(): void {
    for (const name of this.#names) this.#health.setStatus(name, this.runtime.accepting ? 'SERVING' : 'NOT_SERVING');
  }

  /** Ends every stream once its calls have been answered. No stream would end by itself. */
  drain(): void {
    this.#draining = true;
    for (const end of this.#streams) end();
  }

  #add(path: string, responseStream: boolean, serve: Route['serve']): void {
    this.#routes.set(path, { path, responseStream, serve });
  }

  #addLibrary(service: ServiceDefinition, handlers: Readonly<Record<string, LibraryHandler>>): void {
    const { runtime } = this;
    for (const [name, method] of Object.entries(service)) {
      const handler = (handlers[name] ?? handlers[method.originalName!])!;
      const open = method.path.startsWith(`/${HEALTH_SERVICE}/`);
      this.#add(method.path, method.responseStream, (wire) =>
        method.responseStream
          ? this.#serveStream(
              wire,
              open,
              () => serveLibraryStream(runtime, wire, method, handler),
              () => wire.end(DRAINING),
            )
          : serveLibraryCall(runtime, wire, open, method, handler),
      );
    }
  }

  /** A caller without a key is turned away before it has sent anything. */
  async #serveStream(wire: Wire, open: boolean, serve: () => Promise<void>, end: () => void): Promise<void> {
    const answer = async (): Promise<GrpcReply> => ({ status: 200, headers: {}, outcome: [] });
    const { outcome, headers } = await this.runtime.handle({
      header: wire.header,
      isOpen: () => open,
      answer,
      refuse: refusal,
    });
    if (outcome instanceof GatewayError) return wire.end(outcome, headers);
    this.#streams.add(end);
    wire.closing.onCancel(() => this.#streams.delete(end));
    if (this.#draining) end();
    return serve();
  }
}
