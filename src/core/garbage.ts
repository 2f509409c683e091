import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { MessageChannel, type MessagePort } from 'node:worker_threads';

let collect: (() => void) | undefined;
let nowhere: MessagePort | undefined;

/** Frees a buffer now, and empties every view of it. What is moved to a closed port has no owner left. */
export function discard(buffer: ArrayBuffer): void {
  if (!nowhere) {
    nowhere = new MessageChannel().port1;
    nowhere.close();
  }
  nowhere.postMessage(undefined, [buffer]);
}

/** A full collection of this thread's heap. V8 offers it only to a context that is made while a flag is set. */
export function collectGarbage(): void {
  if (!collect) {
    setFlagsFromString('--expose-gc');
    collect = runInNewContext('gc') as () => void;
    setFlagsFromString('--no-expose-gc');
  }
  collect();
}
