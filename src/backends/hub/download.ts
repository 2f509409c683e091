import { createHash } from 'node:crypto';
import { createReadStream, createWriteStream } from 'node:fs';
import { mkdir, readdir, rename, rm, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Dispatcher } from 'undici';
import { request } from 'undici';
import { VERSION } from '../../core/version.js';

const MAX_REDIRECTS = 5;
/** Tries in a row that bring no byte. */
const MAX_FRUITLESS_TRIES = 3;
const RETRY_MS = 300;

export interface Download {
  readonly url: URL;
  readonly target: string;
  readonly token: string | undefined;
  readonly dispatcher: Dispatcher;
  /** Gets the commit that the hub says the file is from, before any of it is kept. It may throw. */
  onCommit(commit: string): void;
  onProgress(bytes: number, total: number | undefined): void;
}

/** The hub has answered, and asking again would change nothing. */
export class HubRefusal extends Error {
  constructor(readonly status: number) {
    super(`status ${status}`);
  }
}

/** The file appears under its name only once it is whole. What an interrupted download had is not fetched again. */
export async function download(job: Download): Promise<void> {
  await mkdir(dirname(job.target), { recursive: true });
  const part = await claimPart(job.target);
  for (let fruitless = 0; ; await sleep(RETRY_MS)) {
    const had = await sizeOf(part);
    try {
      await fetchRest(job, part, had);
      return await rename(part, job.target);
    } catch (error) {
      fruitless = (await sizeOf(part)) > had ? 0 : fruitless + 1;
      const isFinal = error instanceof HubRefusal && error.status < 500 && error.status !== 416;
      if (isFinal || fruitless === MAX_FRUITLESS_TRIES) throw error;
    }
  }
}

async function fetchRest(job: Download, part: string, had: number): Promise<void> {
  const { statusCode, headers, body, sha256 } = await follow(job, had);
  if (statusCode !== 200 && statusCode !== 206) {
    await body.dump();
    if (statusCode === 416) await rm(part);
    throw new HubRefusal(statusCode);
  }
  let bytes = statusCode === 206 ? had : 0;
  const total = bytes + Number(headers['content-length']) || undefined;
  const file = createWriteStream(part, { flags: bytes > 0 ? 'a' : 'w' });
  const written = pipeline(body, file);
  body.on('data', ({ length }: Buffer) => {
    bytes += length;
    job.onProgress(bytes, total);
  });
  await written;
  if (sha256 === undefined || (await hashOf(part)) === sha256) return;
  await rm(part);
  throw new Error("its checksum is not the hub's");
}

/** Large files lie on another host, which must not see the token. The first answer says what the file is. */
async function follow({ url: first, token, dispatcher, onCommit }: Download, from: number) {
  let sha256: string | undefined;
  for (let url = first, hops = 0; ; hops++) {
    const headers = {
      'user-agent': `tensorgate/${VERSION}`,
      authorization: token && url.origin === first.origin ? `Bearer ${token}` : undefined,
      range: from > 0 ? `bytes=${from}-` : undefined,
    };
    const response = await request(url, { headers, dispatcher });
    const { location, 'x-repo-commit': commit, 'x-linked-etag': linked, etag } = response.headers;
    const tag = linked ?? (url.origin === first.origin && commit ? etag : undefined);
    sha256 ??= /^"?([0-9a-f]{64})"?$/.exec(String(tag))?.[1];
    if (typeof commit === 'string') onCommit(commit);
    if (typeof location !== 'string' || hops === MAX_REDIRECTS) return { ...response, sha256 };
    await response.body.dump();
    url = new URL(location, url);
  }
}

/** Each process writes a part of its own, and takes over one whose process has ended. */
async function claimPart(target: string): Promise<string> {
  const own = `${target}.${process.pid}.part`;
  for (const name of await readdir(dirname(target))) {
    const [, stem, pid] = /^(.*)\.(\d+)\.part$/.exec(name) ?? [];
    if (stem !== basename(target) || isRunning(Number(pid))) continue;
    await rename(join(dirname(target), name), own).catch(() => undefined);
  }
  return own;
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}

function sizeOf(path: string): Promise<number> {
  return stat(path).then(
    ({ size }) => size,
    () => 0,
  );
}

async function hashOf(path: string): Promise<string> {
  const hash = createHash('sha256');
  await pipeline(createReadStream(path), hash);
  return hash.digest('hex');
}
