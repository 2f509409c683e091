import { parentPort, workerData } from 'node:worker_threads';
import { GatewayError, messageOf } from '../../core/errors.js';
import { collectGarbage } from '../../core/garbage.js';
import { byteSize } from '../../core/tensor.js';
import type { Load, LoadedModel } from '../../protocols/local.js';
import { enter, leave } from './gate.js';
import type { Command, Reply, Shared } from './messages.js';
import { buffersOf, fromWire, toWire, withOwnBytes } from './messages.js';

const port = parentPort!;
const { gate, cancelled } = workerData as Shared;
let model: LoadedModel | undefined;

async function obey(command: Command): Promise<Reply | undefined> {
  if (command.kind === 'load') {
    // Outside the gate, since an import may need the main thread while that waits there.
    const { load } = (await import(command.runner)) as { load: Load };
    model = await throughGate(() => load(command.setup));
    return { kind: 'loaded', signature: model.signature, warnings: model.warnings, files: model.files };
  }
  if (command.kind === 'close') {
    port.close();
    return throughGate(async () => void (await model?.close()));
  }
  if (Atomics.load(cancelled, command.slot)) return { kind: 'skipped' };
  const outputs = await throughGate(() => model!.run(command.inputs.map(fromWire), command.outputs));
  if (outputs.reduce((size, output) => size + byteSize(output), 0) > command.maxBytes) {
    // This thread allocates so little that its next collection may be hours away.
    setImmediate(collectGarbage);
    return { kind: 'oversized' };
  }
  return {
    kind: 'ran',
    outputs: outputs
      .map(toWire)
      .map((output) => (output.raw.length === output.raw.buffer.byteLength ? output : withOwnBytes(output))),
  };
}

/** Once the process is exiting, it never resolves. */
function throughGate<Result>(work: () => Promise<Result>): Promise<Result> {
  return enter(gate) ? work().finally(() => leave(gate)) : new Promise(() => undefined);
}

function failure(error: unknown): Reply {
  const { code, origin } =
    error instanceof GatewayError ? error : ({ code: 'model_failed', origin: 'upstream' } as const);
  return { kind: 'failed', code, origin, message: messageOf(error) };
}

let turn = Promise.resolve();
port.on('message', (command: Command) => {
  turn = turn.then(async () => {
    const reply = await obey(command).catch(failure);
    if (reply) port.postMessage(reply, reply.kind === 'ran' ? buffersOf(reply.outputs) : []);
  });
});
process.on('exit', () => leave(gate));
