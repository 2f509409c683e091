import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import querystring from 'node:querystring';
import { quote } from '../../core/errors.js';

export interface ServerTarget {
  /** The server's base URL, with no slash at the end. */
  readonly url: string;
  /** The model that the URL named. */
  readonly model?: string;
  /** The URL was of a V2 route, which settles it for a server that speaks several protocols. */
  readonly v2: boolean;
}

export type Target = ServerTarget | { readonly path: string };

/** The routes that people copy from a working client. What comes before one is the server's base URL. */
const ROUTES = [
  /\/v[12]\/models\/([^/:]+)(\/(versions|labels)\/[^/:]+)?(\/(infer|ready|metadata)|:\w+)?$/,
  /\/api\/v[01]\.[01]\/predictions$/,
  /\/predictions\/([^/]+)(\/[^/]+)?$/,
  /\/models\/([^/]+)\/invoke$/,
  /\/(invocations|v2)$/,
];

export function parseTarget(text: string): Target {
  const hasScheme = /^\w+:\/\//.test(text);
  if (!hasScheme && /\.onnx$/i.test(text)) {
    if (!statSync(text, { throwIfNoEntry: false })?.isFile()) throw new Error(`no file at ${resolve(text)}`);
    // A config's paths start at its own folder, and nothing tells `init` where its output will be saved.
    return { path: resolve(text) };
  }
  const url = hasScheme || /^[^/]+:\d+(\/|$)/.test(text) ? URL.parse(hasScheme ? text : `http://${text}`) : null;
  if (!url?.host || !/^(http|grpc)s?:$/.test(url.protocol)) {
    const mend = /\.ya?ml$/i.test(text) ? '; a config goes after --config' : '';
    throw new Error(`${quote(text)} is neither a URL such as http://127.0.0.1:8000 nor an .onnx file${mend}`);
  }
  if (url.username !== '' || url.password !== '') {
    throw new Error(
      `the URL of ${url.host} holds credentials; they belong under the backend's \`headers\` in a config`,
    );
  }
  const path = url.pathname.replace(/\/+$/, '');
  const route = ROUTES.map((pattern) => pattern.exec(path)).find((match) => match !== null);
  const model = route?.[0].includes('/', 1) ? route[1] : undefined;
  return {
    url: `${url.protocol}//${url.host}${path.slice(0, route?.index)}`,
    model: model && querystring.unescape(model),
    v2: route?.[0].startsWith('/v2') ?? false,
  };
}
