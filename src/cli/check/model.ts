import { GatewayError, ignoreRefusal } from '../../core/errors.js';
import type { Model } from '../../model/model.js';
import type { Runtime } from '../../runtime/runtime.js';
import { type Gain, measureGain } from './gain.js';
import { roundsOf } from './rounds.js';
import { checkSignature, type SignatureFinding } from './signature.js';
import { Subject } from './subject.js';
import { suggestionsFor } from './suggestions.js';
import { runTrial, type Trial, type Verdict } from './trial.js';

/** A model is called safe after this many kinds of rows have shown it, or after every kind has been tried. */
const SAFE_ROUNDS = 2;

export interface ModelReport {
  readonly model: string;
  /** Absent for a pipeline. */
  readonly backend: string | undefined;
  /** False where it is unreachable, or has batching on and is unsafe. */
  readonly ok: boolean;
  readonly reachable: boolean;
  readonly error?: string;
  readonly signature: SignatureFinding;
  readonly batching: {
    readonly enabled: boolean;
    readonly verdict: Verdict;
    readonly reason: string;
    /** Between a number alone and in a batch. Absent where none was compared, or more than numbers differed. */
    readonly largestDifference?: number;
  };
  readonly gain?: Gain;
  readonly suggestions: readonly string[];
}

export async function checkModel(runtime: Runtime, model: Model): Promise<ModelReport> {
  const { name, settings } = model;
  const identity = { model: name, backend: settings.backend };
  const enabled = settings.batching !== undefined;
  try {
    const subject = new Subject(runtime, name, settings, await model.signature());
    const trial = await runTrials(subject);
    const { verdict, reason, largestDifference, samples } = trial;
    if (samples.length === 0 && !(await subject.ready())) {
      throw new GatewayError('unavailable', 'its backend is down, or does not have it ready');
    }
    const gain = verdict === 'safe' ? await measureGain(subject, samples).catch(ignoreRefusal) : undefined;
    return {
      ...identity,
      ok: !(enabled && verdict === 'unsafe'),
      reachable: true,
      signature: checkSignature(subject.signature, samples[0]),
      batching: { enabled, verdict, reason, largestDifference: finite(largestDifference) },
      gain,
      suggestions: await suggestionsFor(subject, trial, gain),
    };
  } catch (error) {
    if (!(error instanceof GatewayError)) throw error;
    return {
      ...identity,
      ok: false,
      reachable: false,
      error: error.message,
      signature: { status: 'unconfirmed', problems: [] },
      batching: { enabled, verdict: 'untested', reason: 'it could not be reached' },
      suggestions: [],
    };
  }
}

/** One round against a model settles it. Rounds that prove nothing give way to those that come closer. */
async function runTrials(subject: Subject): Promise<Trial> {
  const safe: Trial[] = [];
  let closest: Trial | undefined;
  for (const rows of roundsOf(subject.settings, subject.signature)) {
    const trial = await runTrial(subject, rows);
    if (trial.verdict !== 'safe' && !trial.inconclusive) return trial;
    if (trial.verdict === 'safe' && safe.push(trial) === SAFE_ROUNDS) break;
    if (!closest || trial.samples.length > closest.samples.length) closest = trial;
  }
  if (safe[0]) return { ...safe[0], largestDifference: Math.max(...safe.map((trial) => trial.largestDifference!)) };
  const reason = 'its signature says too little to make up rows, and it has no example';
  return closest ?? { verdict: 'untested', reason, inconclusive: true, samples: [] };
}

function finite(value: number | undefined): number | undefined {
  return Number.isFinite(value) ? value : undefined;
}
