import type { MountSettings, Settings } from '../../config/schema.js';
import type { HttpRequest } from '../../core/message.js';
import type { Dialect } from '../../protocols/derived.js';
import { DIALECTS, dialectNamed } from '../../protocols/derived.js';
import type { Route } from '../../protocols/http.js';
import type { Deployment } from '../../runtime/deployment.js';
import { decodeSegment, type PathParameters, pathMatcher } from './paths.js';

/** One protocol's reading of a path. */
export interface Candidate extends PathParameters {
  readonly dialect: Dialect;
  readonly route: Route;
  /** The path below the mount. */
  readonly path: string;
  /** The model of the mount that it is under, if that has one. */
  readonly mountModel?: string;
}

const ROUTES = DIALECTS.flatMap((dialect) =>
  dialect.http.routes.map((route) => ({ dialect, route, match: pathMatcher(route.path) })),
);

/** How many paths are remembered with their routes, and the longest. */
const MAX_KNOWN_PATHS = 1024;

const routers = new WeakMap<Deployment, Map<number | undefined, Router>>();

export function routerOf(deployment: Deployment, port: number | undefined): Router {
  if (!routers.has(deployment)) routers.set(deployment, new Map());
  const byPort = routers.get(deployment)!;
  if (!byPort.has(port)) byPort.set(port, new Router(deployment.settings, port));
  return byPort.get(port)!;
}

/** Finds the routes that a path could mean, on one listener. */
export class Router {
  readonly #mounts: readonly MountSettings[];
  readonly #found = new Map<string, readonly Candidate[]>();

  /** `port` is a mount's own port, or undefined for the main one. */
  constructor(
    private readonly settings: Settings,
    readonly port: number | undefined,
  ) {
    this.#mounts = settings.mounts.filter((mount) => mount.port === port).sort((a, b) => b.path.length - a.path.length);
  }

  /** Whatever the method, and in order of preference. */
  candidates(path: string): readonly Candidate[] {
    let found = this.#found.get(path);
    if (!found) {
      found = this.#search(path);
      if (this.#found.size === MAX_KNOWN_PATHS) this.#found.clear();
      if (found.length > 0 && path.length <= MAX_KNOWN_PATHS) this.#found.set(path, found);
    }
    return found;
  }

  /** Whether a mount in the config, other than one of the root, has this path. */
  isMounted(path: string): boolean {
    return this.#mountsOver(path).some(
      (mount) => mount.path !== '' && match(path.slice(mount.path.length), mount.protocol, mount.model).length > 0,
    );
  }

  /** The protocol whose error shape suits a path that is no route. */
  dialectAt(path: string): Dialect {
    return dialectNamed(this.#mountsOver(path)[0]?.protocol ?? path.split('/')[1]) ?? DIALECTS[0]!;
  }

  #search(path: string): readonly Candidate[] {
    for (const mount of this.#mountsOver(path)) {
      const found = match(path.slice(mount.path.length), mount.protocol, mount.model);
      if (found.length > 0) return found;
    }
    if (this.port !== undefined) return [];

    const [, protocol, segment, rest = ''] = /^\/([^/]+)\/([^/]+)(\/.*)?$/.exec(path) ?? [];
    const model = dialectNamed(protocol) ? decodeSegment(segment) : undefined;
    const mounted = model === undefined ? [] : match(rest, protocol, model);
    const atRoot = match(path, undefined, undefined).sort((a, b) => Number(isPreferred(b)) - Number(isPreferred(a)));
    // `/v2/models/...` also has the form of a mount, so a mount wins outright only where its model exists.
    const exists = model !== undefined && Object.hasOwn(this.settings.models, model);
    const isNative = atRoot.some(({ dialect }) => dialect.name === protocol);
    return mounted.length > 0 && (exists || !isNative) ? mounted : atRoot;
  }

  #mountsOver(path: string): MountSettings[] {
    return this.#mounts.filter((mount) => path === mount.path || path.startsWith(`${mount.path}/`));
  }
}

function match(path: string, protocol: string | undefined, mountModel: string | undefined): Candidate[] {
  const found: Candidate[] = [];
  for (const { dialect, route, match } of ROUTES) {
    const parameters = (protocol === undefined ? !dialect.http.mountOnly : dialect.name === protocol) && match(path);
    if (parameters) found.push({ dialect, route, path, mountModel, ...parameters });
  }
  return found;
}

function isPreferred({ route }: Candidate): boolean {
  return 'answer' in route && route.preferred === true;
}

/** The dialect on a shared path: the one that the request proves, else that of the model's backend, else the usual. */
export function pickDialect(
  candidates: readonly Candidate[],
  message: HttpRequest,
  backend: string | undefined,
): Candidate {
  if (candidates.length === 1) return candidates[0]!;
  const claims = candidates.map(({ dialect, route }) =>
    'operation' in route ? dialect.http.claim?.(message) : route.claims?.(message) ? 'certain' : undefined,
  );
  const isBackends = (at: number) => candidates[at]!.dialect.name === backend;
  return (
    candidates.find((_, at) => claims[at] === 'certain' && isBackends(at)) ??
    candidates.find((_, at) => claims[at] === 'certain') ??
    candidates.find((_, at) => claims[at] !== 'impossible' && isBackends(at)) ??
    candidates.find((_, at) => claims[at] === undefined) ??
    candidates[0]!
  );
}

/** The protocol of a body that came by a route for any container's bodies, where that is not the route's own. */
export function guestOf(message: HttpRequest, backend: string | undefined): Dialect | undefined {
  return DIALECTS.find(({ name, http }) => http.claimAsGuest?.(message, name === backend));
}
