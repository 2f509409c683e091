import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { beforeEach, expect, onTestFinished, test, vi } from 'vitest';
import { startModel } from '../support/gateway.js';
import { EXPECTED, expectClose, FOLDERS, scratch } from '../support/text.js';

const GRAPH = readFileSync(join(FOLDERS, 'embedder/model.onnx'));

async function listen(handle) {
  const server = createServer(handle);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return `http://127.0.0.1:${server.address().port}`;
}

/** A hub with `owner/tiny` at `v1`, whose graph lies on another host. `spoil` may take over that host's answer. */
async function startHub(spoil = () => false) {
  const seen = { hub: [], files: [], commit: 'c1' };
  const files = await listen((request, response) => {
    seen.files.push(request.headers);
    const from = Number(/\d+/.exec(request.headers.range ?? '0')[0]);
    response.writeHead(from > 0 ? 206 : 200, { 'content-length': GRAPH.length - from });
    if (!spoil(response, GRAPH.subarray(from))) response.end(GRAPH.subarray(from));
  });
  const url = await listen(({ url: path, headers }, response) => {
    seen.hub.push(path);
    const file = path.replace('/owner/tiny/resolve/v1/', '');
    response.setHeader('x-repo-commit', seen.commit);
    if (headers.authorization !== 'Bearer secret') response.writeHead(401).end();
    else if (file === 'model.onnx') {
      response
        .writeHead(302, { location: files, 'x-linked-etag': `"${createHash('sha256').update(GRAPH).digest('hex')}"` })
        .end();
    } else if (existsSync(join(FOLDERS, 'embedder', file))) response.end(readFileSync(join(FOLDERS, 'embedder', file)));
    else response.writeHead(404).end();
  });
  vi.stubEnv('HF_ENDPOINT', url);
  return seen;
}

beforeEach(() => {
  vi.stubEnv('HF_HOME', scratch());
  vi.stubEnv('HF_TOKEN', 'secret');
  return vi.unstubAllEnvs;
});

const start = (path = 'hf:owner/tiny@v1') => startModel({ type: 'onnx', path });

async function expectServed() {
  const gateway = await start();
  expectClose((await gateway.post('/json/m', { text: EXPECTED.texts[0] })).json.embedding, EXPECTED.embedder[0]);
}

test('a model is fetched once, with the token going to the hub alone', async () => {
  const seen = await startHub();
  await expectServed();
  expect(seen.files).toEqual([expect.not.objectContaining({ authorization: expect.anything() })]);
  seen.hub.length = 0;
  await expectServed();
  expect(seen.hub).toEqual([]);
});

test('a download that breaks off goes on where it stopped, in the same run or the next', async () => {
  let breaks = 0;
  const seen = await startHub((response, rest) => {
    if (++breaks > 4) return false;
    response.write(breaks === 1 ? rest.subarray(0, 1000) : '', () => setTimeout(() => response.destroy(), 50));
    return true;
  });
  await expect(start()).rejects.toThrow('cannot download model.onnx of owner/tiny');
  await expectServed();
  expect(seen.files.map(({ range }) => range)).toEqual([undefined, ...Array(4).fill('bytes=1000-')]);
});

test('a file with the wrong checksum is never kept', async () => {
  let isSpoiled = true;
  await startHub((response, rest) => isSpoiled && response.end(Buffer.alloc(rest.length)));
  await expect(start()).rejects.toThrow("its checksum is not the hub's");
  isSpoiled = false;
  await expectServed();
});

test('files of two commits are never mixed', async () => {
  const seen = await startHub((response) => response.destroy());
  await expect(start()).rejects.toThrow('cannot download');
  seen.commit = 'c2';
  await expect(start()).rejects.toThrow('the model has changed on the hub');
});

test('a wrong name or token says what to do', async () => {
  await startHub();
  await expect(start('hf:owner/other')).rejects.toThrow('the hub has no model owner/other at main');
  await expect(start('hf:../up')).rejects.toThrow('expected hf:OWNER/NAME');
  vi.stubEnv('HF_TOKEN', '');
  await expect(start()).rejects.toThrow('set HF_TOKEN');
});
