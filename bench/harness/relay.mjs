import { createServer } from 'node:http';
import { Pool } from 'undici';

// The least that a proxy can do on this runtime: bytes in, the same bytes out. Arguments: its port, and the backend.

const [port, origin] = process.argv.slice(2);
const pool = new Pool(origin);

createServer((request, reply) => {
  const sent = [];
  const received = [];
  let status = 0;
  const handler = {
    onRequestStart() {},
    onResponseStart(_, code) {
      status = code;
    },
    onResponseData: (_, chunk) => void received.push(chunk),
    onResponseEnd: () => void reply.writeHead(status).end(Buffer.concat(received).toString()),
    onResponseError: () => void reply.destroy(),
  };
  request.on('data', (chunk) => sent.push(chunk));
  request.on('end', () =>
    pool.dispatch({ method: request.method, path: request.url, body: Buffer.concat(sent) }, handler),
  );
}).listen(Number(port), '127.0.0.1');
