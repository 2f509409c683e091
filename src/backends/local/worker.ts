import { createRequire } from 'node:module';
import { parentPort, workerData } from 'node:worker_threads';
import type * as Ort from 'onnxruntime-node';
import { messageOf } from '../../core/errors.js';
import { numericFromBytes } from '../../core/raw.js';
import { enter, leave } from './gate.js';
import {
  buffersOf,
  type Command,
  DATATYPE_OF,
  ELEMENT_TYPES,
  type Job,
  type Reply,
  type Shared,
  type WireTensor,
} from './messages.js';

const port = parentPort!;
const { gate, cancelled } = workerData as Shared;

let ort: typeof Ort;
let session: Ort.InferenceSession | undefined;

async function load(model: Uint8Array, options: Ort.InferenceSession.SessionOptions): Promise<Reply> {
  // Where Node has Float16Array, the runtime wraps FP16 inputs in one, which its own binding then reads as empty.
  Reflect.deleteProperty(globalThis, 'Float16Array');
  // Not import(), which may need the main thread while that waits at the gate.
  ort = createRequire(import.meta.url)('onnxruntime-node') as typeof Ort;
  // The runtime would print to stderr, past the logger, and its errors quote their input.
  ort.env.logLevel = 'fatal';
  session = await ort.InferenceSession.create(model, options);
  return { kind: 'loaded', metadata: { inputs: session.inputMetadata, outputs: session.outputMetadata } };
}

async function run({ inputs, outputs }: Job): Promise<Reply> {
  const feeds = Object.fromEntries(inputs.map((input) => [input.name, toRuntime(input)]));
  const results = await session!.run(feeds, outputs);
  return { kind: 'ran', outputs: outputs.map((name) => fromRuntime(name, results[name]!)) };
}

function toRuntime({ datatype, shape, data }: WireTensor): Ort.Tensor {
  const elements = datatype === 'BYTES' ? (data as string[]) : numericFromBytes(datatype, data as Uint8Array);
  return new ort.Tensor(ELEMENT_TYPES[datatype], elements, shape);
}

function fromRuntime(name: string, { type, dims, data }: Ort.Tensor): WireTensor {
  const elements = Array.isArray(data) ? data : new Uint8Array(data.buffer, data.byteOffset, data.byteLength);
  return { name, datatype: DATATYPE_OF.get(type)!, shape: dims, data: elements };
}

async function obey(command: Command): Promise<void> {
  if (command.kind === 'close') {
    port.close();
    return session?.release();
  }
  if (command.kind === 'load') return answer(await load(command.model, command.options));
  answer(Atomics.load(cancelled, command.slot) ? { kind: 'skipped' } : await run(command));
}

function answer(reply: Reply): void {
  port.postMessage(reply, reply.kind === 'ran' ? buffersOf(reply.outputs) : []);
}

let turn = Promise.resolve();
port.on('message', (command: Command) => {
  turn = turn.then(async () => {
    if (!enter(gate)) return;
    await obey(command).catch((error: unknown) => answer({ kind: 'failed', message: messageOf(error) }));
    leave(gate);
  });
});
process.on('exit', () => leave(gate));
