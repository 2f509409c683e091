import type { z } from 'zod';
import type { Operation } from '../core/inference.js';
import type { OutputSpec, Signature } from '../core/signature.js';
import type { GrpcBackend, GrpcFrontend } from './grpc.js';
import type { Backend, Frontend } from './http.js';
import type { LocalBackend } from './local.js';
import type { FileRecognition, GrpcRecognition, HttpRecognition } from './recognition.js';
import type { Layout } from './shared/examples/layouts.js';
import type { Schema } from './shared/examples/schemas.js';

/** Everything that the gateway knows about one protocol. The registry lists these, and all else is derived. */
export interface Protocol {
  /** Names its mount, as in `/{name}/{model}`, and labels its requests in the metrics. */
  readonly name: string;
  readonly title: string;
  /** Null where no caller speaks it. */
  readonly callers: CallerSide | null;
  /** The values that it gives a backend's `type`. */
  readonly backends: readonly BackendType[];
}

export interface CallerSide {
  /** For the manual: what it serves besides plain inference. */
  readonly summary: string;
  readonly http: Frontend;
  /** Imported on demand, so that a gateway without gRPC never loads its libraries. */
  readonly grpc?: () => Promise<GrpcFrontend>;
  readonly example: Example;
  readonly traits?: CallerTraits;
}

/** What the callers of a protocol count on, whatever the backend. */
export interface CallerTraits {
  /** They can read the model's metadata, which promises them its tensors and not a label map. */
  readonly readsMetadata?: boolean;
  /** Their replies name and type every output, so the backend's own row text will not do. */
  readonly needsTensors?: boolean;
  /** Parameters meant for a server of their protocol and not for the model, which a bridge may therefore drop. */
  readonly serverHints?: readonly string[];
}

/** How a caller reaches a model, for the banner, the console and the OpenAPI document. */
export interface Example {
  /** The path below the mount; `model` is percent-encoded. */
  path(model: string): string;
  /** The same for its other operations. */
  readonly otherPaths?: Readonly<Partial<Record<Operation, Example['path']>>>;
  /** Set where that path also answers at the root: the other protocols that may claim it there. */
  readonly rivals?: readonly string[];
  /** Set where the protocol is only for some kinds of model. */
  suits?(signature: Signature): boolean;
  /** Most usual first. */
  readonly layouts: readonly Layout[];
  /** It takes a file as the whole body. */
  readonly uploads?: boolean;
  /** The schema of its JSON answer. `ranked` says that the model has `topK`. */
  reply(outputs: readonly OutputSpec[], ranked: boolean): Schema;
}

interface Typed<Type extends string, Keys extends z.ZodRawShape> {
  readonly type: Type;
  /** Its config keys, besides those that all backends of its transport have. */
  readonly keys: Keys;
}

type Settings<Keys extends z.ZodRawShape> = z.output<z.ZodObject<Keys>>;

export interface HttpType<Type extends string = string, Keys extends z.ZodRawShape = z.ZodRawShape>
  extends Typed<Type, Keys> {
  readonly transport: 'http';
  open(settings: Settings<Keys>): Backend;
  readonly recognition: HttpRecognition;
}

export interface GrpcType<Type extends string = string, Keys extends z.ZodRawShape = z.ZodRawShape>
  extends Typed<Type, Keys> {
  readonly transport: 'grpc';
  open(settings: Settings<Keys>): Promise<GrpcBackend>;
  readonly recognition: GrpcRecognition;
}

export interface LocalType<Type extends string = string, Keys extends z.ZodRawShape = z.ZodRawShape>
  extends Typed<Type, Keys> {
  readonly transport: 'local';
  open(settings: Settings<Keys>): LocalBackend;
  readonly recognition: FileRecognition;
}

export type BackendType = HttpType | GrpcType | LocalType;

// These tie a type's `open` to its `keys`.

export function overHttp<const Type extends string, Keys extends z.ZodRawShape>(
  type: Omit<HttpType<Type, Keys>, 'transport'>,
): HttpType<Type, Keys> {
  return { transport: 'http', ...type };
}

export function overGrpc<const Type extends string, Keys extends z.ZodRawShape>(
  type: Omit<GrpcType<Type, Keys>, 'transport'>,
): GrpcType<Type, Keys> {
  return { transport: 'grpc', ...type };
}

export function inProcess<const Type extends string, Keys extends z.ZodRawShape>(
  type: Omit<LocalType<Type, Keys>, 'transport'>,
): LocalType<Type, Keys> {
  return { transport: 'local', ...type };
}
