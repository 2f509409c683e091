import { parentPort, workerData } from 'node:worker_threads';
import type { Deferred } from '../../core/concurrency.js';
import { deferred } from '../../core/concurrency.js';
import { collectGarbage } from '../../core/garbage.js';
import type { Tensor } from '../../core/tensor.js';
import { totalSize } from '../../core/tensor.js';
import type { CallModel, Load, LoadedModel } from '../../protocols/local.js';
import { enter, leave } from './gate.js';
import type { Command, ModelCall, Reply, Shared } from './messages.js';
import { buffersOf, errorOf, failureOf, fromWire, toOwnWire } from './messages.js';

const port = parentPort!;
const { gate, cancelled } = workerData as Shared;
let model: LoadedModel | undefined;

const calls = new Map<number, Deferred<readonly Tensor[]>>();
let nextCall = 0;

/** Gives a run its way to call other models, which ends with it. */
async function withCalls<Result>(work: (call: CallModel) => Promise<Result>): Promise<Result> {
  let isOver = false;
  const call: CallModel = async (name, inputs) => {
    if (isOver) throw new Error('the run that was given this context has ended');
    const answer = deferred<readonly Tensor[]>();
    calls.set(nextCall, answer);
    port.postMessage({ kind: 'call', id: nextCall++, model: name, inputs: inputs.map(toOwnWire) } satisfies ModelCall);
    return answer.promise;
  };
  try {
    return await work(call);
  } finally {
    isOver = true;
    calls.clear();
  }
}

async function obey(command: Exclude<Command, { kind: 'called' }>): Promise<Reply | undefined> {
  if (command.kind === 'load') {
    // Outside the gate, since an import may need the main thread while that waits there.
    const { load } = (await import(command.runner)) as { load: Load };
    model = await throughGate(() => load(command.setup));
    const { signature, warnings, files, identity } = model;
    return { kind: 'loaded', signature, warnings, files, identity };
  }
  if (command.kind === 'close') {
    port.close();
    return throughGate(async () => void (await model?.close()));
  }
  if (Atomics.load(cancelled, command.slot)) return { kind: 'skipped' };
  const outputs = await throughGate(() =>
    withCalls((call) => model!.run(command.inputs.map(fromWire), command.outputs, call)),
  );
  if (totalSize(outputs) > command.maxBytes) {
    // This thread allocates so little that its next collection may be hours away.
    setImmediate(collectGarbage);
    return { kind: 'oversized' };
  }
  return { kind: 'ran', outputs: outputs.map(toOwnWire) };
}

/** Once the process is exiting, it never resolves. */
function throughGate<Result>(work: () => Promise<Result>): Promise<Result> {
  return enter(gate) ? work().finally(() => leave(gate)) : new Promise(() => undefined);
}

let turn = Promise.resolve();
port.on('message', (command: Command) => {
  if (command.kind === 'called') {
    const { id, result } = command;
    if ('code' in result) calls.get(id)?.reject(errorOf(result));
    else calls.get(id)?.resolve(result.map(fromWire));
    calls.delete(id);
    return;
  }
  turn = turn.then(async () => {
    const reply = await obey(command).catch((error): Reply => ({ kind: 'failed', ...failureOf(error) }));
    if (reply) port.postMessage(reply, reply.kind === 'ran' ? buffersOf(reply.outputs) : []);
  });
});
process.on('exit', () => leave(gate));
