import { statSync } from 'node:fs';
import { resolve } from 'node:path';
import querystring from 'node:querystring';
import { isOnHub } from '../../config/hub.js';
import { quote } from '../../core/errors.js';
import { backendTypesOver } from '../../protocols/derived.js';
import type { Hints } from '../../protocols/recognition.js';

export interface ServerTarget extends Hints {
  /** The server's base URL, with no slash at the end. */
  readonly url: string;
}

export interface FileTarget {
  readonly type: string;
  readonly path: string;
}

/** The routes that people copy from a working client. What comes before one is the server's base URL. */
const ROUTES = backendTypesOver('http').flatMap(({ recognition }) => recognition.routes);
const LOCAL_TYPES = backendTypesOver('local');

export interface FolderTarget {
  /** A folder's path, or a model on a hub. */
  readonly location: string;
}

export function parseTarget(text: string): ServerTarget | FileTarget | FolderTarget {
  if (isOnHub(text)) return { location: text };
  if (statSync(text, { throwIfNoEntry: false })?.isDirectory()) return { location: resolve(text) };
  const hasScheme = /^\w+:\/\//.test(text);
  const local = LOCAL_TYPES.find(({ recognition }) => text.toLowerCase().endsWith(recognition.extension));
  if (!hasScheme && local) {
    if (!statSync(text, { throwIfNoEntry: false })?.isFile()) throw new Error(`no file at ${resolve(text)}`);
    // A config's paths start at its own folder, and nothing tells `init` where its output will be saved.
    return { type: local.type, path: resolve(text) };
  }
  const url = hasScheme || /^[^/]+:\d+(\/|$)/.test(text) ? URL.parse(hasScheme ? text : `http://${text}`) : null;
  if (!url?.host || !/^(http|grpc)s?:$/.test(url.protocol)) {
    const mend = /\.ya?ml$/i.test(text) ? '; a config goes after --config' : '';
    const extensions = LOCAL_TYPES.map(({ recognition }) => recognition.extension).join(' or ');
    throw new Error(
      `${quote(text)} is neither a URL such as http://127.0.0.1:8000 nor an ${extensions} file, a folder or hf:NAME${mend}`,
    );
  }
  if (url.username !== '' || url.password !== '') {
    throw new Error(
      `the URL of ${url.host} holds credentials; they belong under the backend's \`headers\` in a config`,
    );
  }
  const path = url.pathname.replace(/\/+$/, '');
  const [route] = ROUTES.map((pattern) => pattern.exec(path))
    .filter((match) => match !== null)
    .sort((a, b) => a.index - b.index);
  const model = route?.[1];
  return {
    url: `${url.protocol}//${url.host}${path.slice(0, route?.index)}`,
    model: model && querystring.unescape(model),
    route: route?.[0] ?? '',
  };
}
