import { once } from 'node:events';
import { connect } from 'node:net';
import { onTestFinished } from 'vitest';
import { doubling, startV2 } from '../support/v2.js';

/** A doubling V2 server whose calls wait for `release`, for the models that `holds` picks by their path. */
export async function startHeld(holds = (_path) => true) {
  let release = () => {};
  const gate = new Promise((resolve) => {
    release = resolve;
  });
  const server = await startV2(async (request, { path }) => {
    if (holds(path)) await gate;
    return doubling(request);
  });
  return { ...server, release };
}

/** A bare socket, for requests that no HTTP client would make. */
export async function openSocket(port) {
  const socket = connect(port, '127.0.0.1').on('error', () => {});
  onTestFinished(() => void socket.destroy());
  let received = '';
  socket.on('data', (chunk) => {
    received += chunk.toString('latin1');
  });
  const closed = new Promise((resolve) => socket.on('close', () => resolve(received)));
  await once(socket, 'connect');
  return { socket, closed, received: () => received };
}

export const postHead = (path, header) =>
  `POST ${path} HTTP/1.1\r\nhost: test\r\ncontent-type: application/json\r\n${header}\r\n\r\n`;

export const post = (path, body) => postHead(path, `content-length: ${body.length}`) + body;
