import type { Captured } from '../../codecs/capture.js';
import { writeCaptured } from '../../codecs/capture.js';
import { without } from '../../codecs/json/fields.js';
import type { CaptureSettings } from '../../config/records-schema.js';
import { cast } from '../../core/cast.js';
import { attempt, GatewayError } from '../../core/errors.js';
import type { Signature } from '../../core/signature.js';
import { NO_SIGNATURE } from '../../core/signature.js';
import type { Tensor } from '../../core/tensor.js';
import { totalSize } from '../../core/tensor.js';
import { outputsOf } from '../comparison/differences.js';
import type { Chore } from '../layers/afterwards.js';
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
  return {
    sample,
    async run({ unbound, trace: { requestId: id, servedBy }, outcome, ms }) {
      const answer = outcome instanceof GatewayError ? undefined : outcome;
      if (recorder.isBackedUp) return drop('backlog', kindsOf(options, answer !== undefined).length);
      const answerSize = answer?.relay?.body.length ?? totalSize(answer?.outputs ?? []);
      if (Math.max(unbound.size, answerSize) > MAX_BYTES) return drop('too_large');
      try {
        const { inputs, parameters, table, named, freeForm } = await unbound.payload();
        const isGuessed = inputs.some(({ untyped, datatype }) => untyped && datatype !== 'BYTES');
        const known = table && isGuessed ? await options.signature().catch(() => NO_SIGNATURE) : NO_SIGNATURE;
        const captured: Captured = {
          id,
          time: Date.now(),
          model,
          servedBy,
          identity: options.identityOf(servedBy ?? model),
          protocol: unbound.protocol,
          status: outcome instanceof GatewayError ? outcome.status : 200,
          ms,
          inputs: inputs.map((input) => asMeant(input, known)),
          outputs: answer && attempt(() => outputsOf(answer)),
          // MLServer's clients may repeat their headers there.
          parameters: without(parameters, 'headers'),
          table,
          named,
          freeForm,
        };
        if (path !== undefined) recorder.take({ kind: 'line', line: writeCaptured(captured) });
        if (url !== undefined) for (const event of eventsOf(captured, options)) recorder.take({ kind: 'event', event });
      } catch {
        drop('unreadable');
      }
    },
  };
}

/** A CSV's column of numerals is text where the model says so. */
function asMeant(input: Tensor, { inputs }: Signature): Tensor {
  const isText = input.untyped && inputs.some(({ name, datatype }) => name === input.name && datatype === 'BYTES');
  return (isText && attempt(() => cast(input, 'BYTES'))) || input;
}
