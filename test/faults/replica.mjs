import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

// A V2 server that doubles its input, as a process that can be killed. It prints its port.
const [port, delayMs] = process.argv.slice(2).map(Number);
const server = createServer(async (request, response) => {
  if (request.method === 'GET') return response.end('{}');
  const { id, inputs } = await json(request);
  await sleep(delayMs);
  const outputs = [{ ...inputs[0], name: 'y', data: inputs[0].data.map((value) => 2 * value) }];
  response.setHeader('content-type', 'application/json').setHeader('x-replica', process.pid);
  response.end(JSON.stringify({ model_name: 'm', id, outputs }));
});
server.listen(port, '127.0.0.1', () => console.log(server.address().port));
