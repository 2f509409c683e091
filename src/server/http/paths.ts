import { badRequest } from '../../core/errors.js';

export interface PathParameters {
  readonly model?: string;
  readonly version?: string;
  readonly label?: string;
}

/** Compiles a route's path, such as `/v1/models/{model}:predict`, to a matcher. A trailing slash does not count. */
export function pathMatcher(template: string): (path: string) => PathParameters | undefined {
  const source = template
    .replace(/\/$/, '')
    .replace(/[.*+?^$()|[\]\\]/g, '\\$&')
    .replace(/\{(\w+)\}/g, (_, name: string) => `(?<${name}>${name === 'rest' ? '.*' : '[^/:]+'})`);
  const pattern = new RegExp(`^${source}/?$`);
  return (path) => {
    const match = pattern.exec(path);
    if (!match) return undefined;
    const { model, version, label } = match.groups ?? {};
    return { model: decodeSegment(model), version: decodeSegment(version), label: decodeSegment(label) };
  };
}

export function decodeSegment(segment: string | undefined): string | undefined {
  try {
    const decoded = segment && decodeURIComponent(segment);
    // A version goes into the backend's URL, where these two would lead to another route.
    if (decoded !== '.' && decoded !== '..') return decoded;
  } catch {
    // Refused below.
  }
  throw badRequest('the path has a segment that is not a valid, percent-encoded name');
}
