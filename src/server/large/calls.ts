import type { Settings } from '../../config/schema.js';
import type { GatewayError } from '../../core/errors.js';
import type { FileSnapshot } from '../../core/files.js';
import type { Parcel, Receipt } from '../../core/replica.js';
import type { Context, Trace } from '../../core/service.js';
import type { Selector, Signature } from '../../core/signature.js';
import type { Entry } from '../../model/records/index.js';
import type { Outcome, Status } from '../../runtime/call.js';
import type { Task } from './task.js';

// What the main thread and that for large requests ask of each other. Deployments, tasks, places in a queue and calls
// to a backend go by numbers.

/** More tasks than can be under way at once. A task's slot is its number, modulo this. */
export const SLOTS = 2 ** 16;

/** Memory that both threads see, for what cannot wait until the busy one reads its messages. */
export interface Shared {
  readonly budgetParts: Float64Array;
  /** Per slot, 1 once its task is no longer wanted. */
  readonly cancelled: Int32Array;
  /** How many tasks are still wanted. */
  readonly wanted: Int32Array;
}

/** What a deployment's twin is built from. */
export interface Blueprint {
  readonly settings: Settings;
  readonly files: FileSnapshot;
  /** By backend. */
  readonly identities: Readonly<Record<string, string | undefined>>;
}

export type ThreadCalls = {
  open(deployment: number, blueprint: Blueprint): void;
  retire(deployment: number): void;
  serve(deployment: number, id: number, task: Task, trace: Trace, maxMemory: number): Promise<Outcome<Status>>;
  cancel(id: number, reason: GatewayError): void;

  end(): void;
};

/** The part of a context that a backend sees. */
export interface Errand extends Pick<Context, 'forwarded' | 'trace'> {
  readonly timeLeftMs: number;
}

export type MainCalls = {
  /** A task's body is now part of the thread's heap. */
  taken(id: number): void;
  admit(deployment: number, model: string, place: number, bytes: number): void;
  leave(place: number): void;
  send(deployment: number, model: string, id: number, parcel: Parcel, errand: Errand): Promise<Receipt>;
  abort(id: number, reason: GatewayError): void;
  describe(deployment: number, backend: string, model: string, selector: Selector): Promise<Signature>;
  record(deployment: number, model: string, entry: Entry): void;
  count(metric: string, labels: Readonly<Record<string, string>>, value: number): void;
  log(line: string): void;
};
