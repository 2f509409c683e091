import { constants, getPriority, setPriority } from 'node:os';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { parentPort, workerData } from 'node:worker_threads';
import type { Environment } from '../../backends/environment.js';
import { Cancellation, GONE } from '../../core/cancellation.js';
import { systemClock } from '../../core/clock.js';
import { Budget, Holder, isExhaustion } from '../../core/memory/budget.js';
import { mapWhen } from '../../core/memory/mapped.js';
import { setMeter } from '../../core/memory/meter.js';
import type { Parcel } from '../../core/replica.js';
import { Call, type Handler, type Status } from '../../runtime/call.js';
import type { Deployment } from '../../runtime/deployment.js';
import type { Channel } from '../channel.js';
import { handlerOfTask } from '../http/handler.js';
import { type MainCalls, type Shared, SLOTS, type ThreadCalls } from './calls.js';
import { channelOver } from './cargo.js';
import { HeapMeter } from './heap.js';
import type { Task } from './task.js';
import { twinOf } from './twin.js';

// The thread for large requests.

// Where cores are short, small requests come first. Only on Linux has a thread a priority of its own.
if (process.platform === 'linux') setPriority(Math.min(getPriority() + 5, constants.priority.PRIORITY_LOW));

/** So few tasks leave little behind. */
const CROWD = 4;
const MAX_TRIES = 3;

const { budgetParts, cancelled, wanted } = workerData as Shared;
const budget = new Budget(0, budgetParts, Holder.thread);
const heap = new HeapMeter(budget);
const twins = new Map<number, Promise<Deployment>>();
const tasks = new Map<number, Cancellation>();
let lastOpened: Promise<unknown> = Promise.resolve();
let begun = 0;
/** Tasks that were served, and stateful calls, which must not be made twice. */
let done = 0;

function onSend({ bytes, isStateful }: Parcel): void {
  if (isStateful) done++;
  heap.makeRoom(bytes);
}
mapWhen(() => tasks.size > CROWD);
setMeter((bytes) => {
  if (tasks.size > 0 && Atomics.load(wanted, 0) === 0) throw GONE;
  heap.check(bytes);
});

async function handlerOf(task: Task, deployment: Deployment): Promise<Handler<Status>> {
  if (task.transport === 'http') return handlerOfTask(task, deployment);
  return (await import('../grpc/methods.js')).handlerOfMessage(task);
}

const main: Channel<MainCalls, ThreadCalls> = channelOver(parentPort!, {
  open(id, blueprint) {
    // One at a time, since each pins its own files.
    const twin = lastOpened.then(() => twinOf(main, id, blueprint, budget, onSend));
    lastOpened = twin.catch(() => undefined);
    twins.set(id, twin);
  },
  retire: (id) => void twins.delete(id),

  async serve(deploymentId, id, task, trace, maxMemory) {
    const early = new Cancellation();
    budget.limit = maxMemory;
    tasks.set(id, early);
    begun++;
    heap.publish();
    main.tell('taken', id);
    try {
      const deployment = await twins.get(deploymentId)!;
      for (let tries = 1; ; tries++) {
        const before = { begun, done };
        const handler = await handlerOf(task, deployment);
        if (Atomics.load(cancelled, id % SLOTS)) throw GONE;
        const call = new Call(deployment, { budget, clock: systemClock } as Environment, handler.header);
        early.onCancel((reason) => call.cancellation.cancel(reason));
        const outcome = await call.serveFor(trace, handler);
        call.cancellation.forget();
        if (!outcome.failure) {
          done++;
          heap.served();
        }
        // Tasks can crowd each other out, all of them. Then the last starts over, and again if others came meanwhile.
        const isLast = isExhaustion(outcome.failure) && tasks.size === 1 && done === before.done;
        if (!isLast || tries === MAX_TRIES || (tries > 1 && begun === before.begun)) return outcome;
        await nextTurn();
        heap.collect();
      }
    } finally {
      tasks.delete(id);
      setImmediate(() => heap.tidy(tasks.size === 0));
    }
  },
  cancel: (id, reason) => tasks.get(id)?.cancel(reason),

  // Not an exit, which would abort the process if an image were being decoded.
  end() {
    parentPort!.close();
    main.close(GONE);
  },
});
