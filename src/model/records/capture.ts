import type { Captured } from '../../codecs/capture.js';
import { captureWriter } from '../../codecs/capture.js';
import { without } from '../../codecs/json/fields.js';
import type { CaptureSettings } from '../../config/records-schema.js';
import { cast } from '../../core/cast.js';
import type { Soon } from '../../core/concurrency.js';
import { attempt, GatewayError } from '../../core/errors.js';
import type { Payload } from '../../core/inference.js';
import type { Signature } from '../../core/signature.js';
import { NO_SIGNATURE } from '../../core/signature.js';
import type { Tensor } from '../../core/tensor.js';
import { totalSize } from '../../core/tensor.js';
import { withoutSpareAxes } from '../binding/inputs.js';
import { outputsOf } from '../comparison/differences.js';
import type { Chore, Finished } from '../layers/afterwards.js';
import { eventsOf, kindsOf } from './events.js';
import type { Recorder } from './index.js';
import type { DropReason } from './observer.js';

/** A larger request or answer would take too long to write out. */
const MAX_BYTES = 4 * 2 ** 20;

export interface CaptureOptions extends CaptureSettings {
  readonly model: string;
  signature(): Promise<Signature>;
  identityOf(model: string): string | undefined;
  readonly recorder: Recorder;
  drop(reason: DropReason, count?: number): void;
}

/** Writes a call as a line and as events. No header has a part in that. */
export function capture(options: CaptureOptions): Chore {
  const { model, sample, path, url, recorder, drop } = options;
  const writeCaptured = captureWriter();
  const recordsPerCall = path === undefined ? kindsOf(options, true).length : 1;

  function record({ unbound, caller, outcome, ms, time }: Finished, payload: Payload, known: Signature): void {
    const { requestId: id, servedBy } = caller.trace;
    const { inputs, parameters, table, named, freeForm } = payload;
    const failed = outcome instanceof GatewayError;
    const captured: Captured = {
      id,
      time,
      model,
      servedBy,
      identity: options.identityOf(servedBy ?? model),
      protocol: unbound.protocol,
      status: failed ? (outcome.reply ?? outcome).status : 200,
      ms,
      inputs: known === NO_SIGNATURE ? inputs : withoutSpareAxes(payload, known).map((input) => asMeant(input, known)),
      outputs: failed ? undefined : attempt(() => outputsOf(outcome)),
      // MLServer's clients may repeat their headers there.
      parameters: without(parameters, 'headers'),
      table,
      named,
      freeForm,
    };
    if (path !== undefined) recorder.take({ kind: 'line', line: writeCaptured(captured) });
    if (url !== undefined) for (const event of eventsOf(captured, options)) recorder.take({ kind: 'event', event });
  }

  async function recordLater(finished: Finished, decoding: Soon<Payload>): Promise<void> {
    const payload = await decoding;
    record(finished, payload, hasGuesses(payload) ? await options.signature().catch(() => NO_SIGNATURE) : NO_SIGNATURE);
  }

  return {
    sample,
    declines() {
      const { refusal } = recorder;
      if (refusal) drop(refusal, recordsPerCall);
      return refusal !== undefined;
    },
    run(finished) {
      const { unbound, outcome } = finished;
      const answer = outcome instanceof GatewayError ? undefined : outcome;
      const answerSize = answer?.relay?.body.length ?? totalSize(answer?.outputs ?? []);
      if (Math.max(unbound.size, answerSize) > MAX_BYTES) return drop('too_large');
      try {
        const payload = unbound.payload();
        if (payload instanceof Promise || hasGuesses(payload))
          return recordLater(finished, payload).catch(() => drop('unreadable'));
        record(finished, payload, NO_SIGNATURE);
      } catch {
        drop('unreadable');
      }
    },
  };
}

/** Only the model's signature says whether an item is one row, and whether a column of numerals is text. */
function hasGuesses({ item, table, inputs }: Payload): boolean {
  return item || (Boolean(table) && inputs.some(({ untyped, datatype }) => untyped && datatype !== 'BYTES'));
}

/** A CSV's column of numerals is text where the model says so. */
function asMeant(input: Tensor, { inputs }: Signature): Tensor {
  const isText = input.untyped && inputs.some(({ name, datatype }) => name === input.name && datatype === 'BYTES');
  return (isText && attempt(() => cast(input, 'BYTES'))) || input;
}
