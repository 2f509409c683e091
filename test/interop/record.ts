/**
 * Sends fixed requests straight to each real server and saves the exchanges in test/fixtures/recorded.
 *
 *     npx tsx test/interop/record.ts [SERVER...]
 */
import { isUtf8 } from 'node:buffer';
import { mkdir, writeFile } from 'node:fs/promises';
import { request } from 'undici';
import type { Call, Session } from './recording/calls.js';
import { mlflow, mlflow1 } from './recording/mlflow.js';
import { alibiDetect, kserve, mlserver, triton } from './recording/open-inference.js';
import { seldon } from './recording/seldon.js';
import { torchserve } from './recording/torchserve.js';

export interface Message {
  contentType?: string;
  /** Headers of the protocol, other than the content type. */
  headers?: Record<string, string>;
  /** The exact text, never parsed, so that number spellings survive. A binary body is in `bodyBase64` instead. */
  body?: string;
  bodyBase64?: string;
}

export interface Exchange {
  setup?: string;
  request: Message & Pick<Call, 'method' | 'path' | 'management'>;
  reply: Message & { status: number };
}

export interface Recording {
  server: string;
  version: string;
  exchanges: Record<string, Exchange>;
}

const SERVERS: Record<string, Session[]> = {
  mlserver,
  'alibi-detect': alibiDetect,
  triton,
  kserve,
  mlflow,
  mlflow1,
  seldon,
  torchserve,
};

const OUTPUT_DIR = new URL('../fixtures/recorded/', import.meta.url);
const PROTOCOL_HEADER = /^(inference-header-|ce-|x-seldon-|x-request-id|retry-after)/;

/** Cuts the absolute paths in a stack trace down to the part within the package, or to the file's name. */
function withoutMachinePaths(text: string): string {
  return text
    .replace(/(?<![\w.])\/[^\s"\\]*\/(site-packages|lib\/python[\d.]+(?!\/site-packages))\//g, '')
    .replace(/(?<![\w.])\/[^\s"\\]*\/(?=[\w-]+\.py\b)/g, '');
}

async function exchange(baseUrl: string, call: Call): Promise<Exchange> {
  const { body, ...head } = call;
  const response = await request(baseUrl + call.path, {
    method: call.method,
    headers: { 'content-type': call.contentType, ...call.headers },
    body,
    // Some servers drop the connection after an error, which would fail the next call.
    reset: true,
  });
  const bytes = Buffer.from(await response.body.arrayBuffer());
  const headers = Object.entries(response.headers).filter(([name]) => PROTOCOL_HEADER.test(name));
  const isText = isUtf8(bytes) && !response.headers['inference-header-content-length'];
  return {
    request: { ...head, ...(Buffer.isBuffer(body) ? { bodyBase64: body.toString('base64') } : { body }) },
    reply: {
      status: response.statusCode,
      contentType: response.headers['content-type']?.toString(),
      headers: headers.length > 0 ? Object.fromEntries(headers.map(([name, value]) => [name, `${value}`])) : undefined,
      ...(isText ? { body: withoutMachinePaths(bytes.toString()) } : { bodyBase64: bytes.toString('base64') }),
    },
  };
}

async function record(server: string, sessions: Session[]): Promise<Recording> {
  const recording: Recording = { server, version: '', exchanges: {} };
  for (const { setup, start, calls } of sessions) {
    const peer = await start();
    try {
      recording.version = peer.version;
      for (const [name, call] of Object.entries(calls)) {
        const baseUrl = call.management ? peer.managementUrl! : peer.url;
        recording.exchanges[name] = { setup, ...(await exchange(baseUrl, call)) };
      }
    } finally {
      await peer.stop();
    }
  }
  return recording;
}

await mkdir(OUTPUT_DIR, { recursive: true });
for (const server of process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SERVERS)) {
  const sessions = SERVERS[server];
  if (!sessions) throw new Error(`no server "${server}"; choose from ${Object.keys(SERVERS).join(', ')}`);
  const recording = await record(server, sessions);
  await writeFile(new URL(`${server}.json`, OUTPUT_DIR), `${JSON.stringify(recording, null, 2)}\n`);
  console.log(`${server} ${recording.version}: ${Object.keys(recording.exchanges).length} exchanges`);
}
