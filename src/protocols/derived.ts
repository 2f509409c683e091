import type { Signature } from '../core/signature.js';
import { NO_SIGNATURE } from '../core/signature.js';
import type { BackendType, CallerSide, Protocol } from './descriptor.js';
import { PROTOCOLS } from './registry.js';

// The registry, in the forms in which the rest of the gateway looks things up.

/** A protocol that callers speak. */
export interface Dialect extends CallerSide {
  readonly name: string;
  readonly title: string;
}

type Registered = (typeof PROTOCOLS)[number];
export type DialectName = Exclude<Registered, { callers: null }>['name'];
export type RegisteredBackend = Registered['backends'][number];

const ALL: readonly Protocol[] = PROTOCOLS;

export const DIALECTS: readonly Dialect[] = ALL.flatMap(({ name, title, callers }) =>
  callers ? [{ name, title, ...callers }] : [],
);

export const BACKEND_TYPES: readonly BackendType[] = ALL.flatMap(({ backends }) => backends);

const BY_NAME = new Map(DIALECTS.map((dialect) => [dialect.name, dialect]));

export function dialectNamed(name: string | undefined): Dialect | undefined {
  return BY_NAME.get(name ?? '');
}

/** The protocols in which a model can be called. */
export function dialectsFor(signature: Signature | undefined): Dialect[] {
  return DIALECTS.filter(({ example }) => example.suits?.(signature ?? NO_SIGNATURE) ?? true);
}

export function backendTypeOf({ type }: { readonly type: RegisteredBackend['type'] }): BackendType {
  return BACKEND_TYPES.find((each) => each.type === type)!;
}

export function backendTypesOver<Transport extends BackendType['transport']>(transport: Transport) {
  return BACKEND_TYPES.filter((type): type is BackendType & { transport: Transport } => type.transport === transport);
}

/** The titles of the protocols that have a backend over this transport. */
export function titlesOver(transport: BackendType['transport']): string[] {
  return ALL.filter(({ backends }) => backends.some((type) => type.transport === transport)).map(({ title }) => title);
}
