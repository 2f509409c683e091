import type { Peer } from '../peers/index.js';

export interface Call {
  method: 'GET' | 'POST' | 'PUT';
  path: string;
  contentType?: string;
  headers?: Record<string, string>;
  body?: string | Buffer;
  /** Sends the call to TorchServe's management port. */
  management?: boolean;
}

/** One run of a server, and the calls to make to it, by name. */
export interface Session {
  /** The model or the mode that this run has, where a server is run more than once. */
  setup?: string;
  start(): Promise<Peer & { managementUrl?: string }>;
  calls: Record<string, Call>;
}

/** Two iris rows: a setosa and a virginica. */
export const ROWS = [
  [5.1, 3.5, 1.4, 0.2],
  [6.7, 3.1, 5.6, 2.4],
];

export function get(path: string): Call {
  return { method: 'GET', path };
}

/** A string or a buffer goes as it is, which keeps spellings such as `1.0` and `NaN`. Anything else goes as JSON. */
export function post(path: string, body: unknown, contentType = 'application/json'): Call {
  const verbatim = typeof body === 'string' || Buffer.isBuffer(body);
  return { method: 'POST', path, contentType, body: verbatim ? body : JSON.stringify(body) };
}

export function postForm(path: string, fields: Record<string, string>): Call {
  return post(path, new URLSearchParams(fields).toString(), 'application/x-www-form-urlencoded');
}

export function postMultipart(path: string, fields: Record<string, string>): Call {
  const parts = Object.entries(fields).map(
    ([name, value]) => `--part\r\nContent-Disposition: form-data; name="${name}"\r\n\r\n${value}\r\n`,
  );
  return post(path, `${parts.join('')}--part--\r\n`, 'multipart/form-data; boundary=part');
}
