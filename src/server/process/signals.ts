import { constants } from 'node:os';

/** Under `npm start` one Ctrl-C arrives twice, from the terminal and from npm. */
const ECHO_MS = 50;

/** Calls `drain` at the first SIGTERM or SIGINT. A second ends the process at once. */
export function onStopSignal(drain: (signal: NodeJS.Signals) => void): void {
  let firstAt: number | undefined;
  const listener = (signal: NodeJS.Signals): void => {
    if (firstAt === undefined) {
      firstAt = performance.now();
      drain(signal);
    } else if (performance.now() - firstAt > ECHO_MS) {
      // The signal's default action does not wait for an ONNX run, as `exit` does. Process 1 is immune to it.
      process.off(signal, listener).kill(process.pid, signal);
      process.exit(128 + constants.signals[signal]);
    }
  };
  process.on('SIGTERM', listener).on('SIGINT', listener);
}
