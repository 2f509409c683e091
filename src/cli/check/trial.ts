import { mapLimited } from '../../core/concurrency.js';
import { ignoreRefusal, isRefusal } from '../../core/errors.js';
import type { Json } from '../../core/json.js';
import { FLAW_TEXT, notesOf } from '../../model/batching/evidence.js';
import { compare, type Difference, worst } from './compare.js';
import type { Sample } from './subject.js';
import { type Subject, Unsplittable } from './subject.js';

/** Fewer rows than this have too few orders to prove anything. */
const MIN_ROWS = 3;
/** The size of the largest merged call, where the model allows it. */
export const FULL_BATCH = 32;

/** `impossible` means that the gateway sends each request alone whatever the config says, so no harm can come. */
export type Verdict = 'safe' | 'unsafe' | 'untested' | 'impossible';

export interface Trial {
  readonly verdict: Verdict;
  readonly reason: string;
  /** Other rows may do better. */
  readonly inconclusive?: boolean;
  readonly largestDifference?: number;
  readonly samples: readonly Sample[];
}

/** Sends rows alone and then together, and says what that showed. It rejects where the backend is out of reach. */
export async function runTrial(subject: Subject, rows: readonly Json[]): Promise<Trial> {
  const { samples, refusal } = await askAlone(subject, rows);
  const limit = samples[0] && subject.capacity(samples[0].request);
  if (limit === 1) return { verdict: 'impossible', reason: 'it takes one request per call', samples };
  if (samples.length < MIN_ROWS) {
    const reason = refusal
      ? `it refused ${samples.length > 0 ? 'most' : 'all'} sample rows: ${refusal}`
      : 'too few sample rows could share a call';
    return { verdict: 'untested', reason, inconclusive: true, samples };
  }
  try {
    return { ...(await judge(subject, samples, limit!)), samples };
  } catch (error) {
    if (error instanceof Unsplittable) {
      const verdict = error.flaw === 'rows_mismatch' ? 'unsafe' : 'impossible';
      return { verdict, reason: FLAW_TEXT[error.flaw], samples };
    }
    if (!isRefusal(error)) throw error;
    return { verdict: 'untested', reason: `it refused together rows that it took alone: ${error.message}`, samples };
  }
}

/** The largest set of accepted rows that could share a call. */
async function askAlone(subject: Subject, rows: readonly Json[]): Promise<{ samples: Sample[]; refusal?: string }> {
  const groups = new Map<string, Sample[]>();
  let refusal: string | undefined;
  for (const row of rows) {
    try {
      const sample = await subject.alone(row);
      groups.set(sample.key, [...(groups.get(sample.key) ?? []), sample]);
    } catch (error) {
      if (!isRefusal(error)) throw error;
      refusal ??= error.message;
    }
  }
  return { samples: [...groups.values()].sort((a, b) => b.length - a.length)[0] ?? [], refusal };
}

async function judge(subject: Subject, samples: readonly Sample[], limit: number): Promise<Omit<Trial, 'samples'>> {
  const repeat = () => askAgain(subject, samples).then((again) => differenceOf(samples, again));
  const unsteady = { verdict: 'untested', reason: 'it answers the same row differently each time' } as const;
  if (!(await repeat()).same) return unsteady;

  const unpadded = await withoutPadding(subject, samples);
  const padding = unpadded && differenceOf(samples, unpadded);
  if (padding && !padding.same) {
    return { verdict: 'unsafe', reason: 'padding changes its answers', largestDifference: padding.largest };
  }
  const differences: Difference[] = padding ? [padding] : [];
  let notesVary = false;
  for (const batch of batchesOf(samples, limit)) {
    const merged = await subject.together(batch.map(({ row }) => row));
    differences.push(differenceOf(batch, merged));
    notesVary ||= notesOf(merged[0]!.reply) !== notesOf(batch[0]!.reply);
  }
  const { same, largest: largestDifference } = worst(differences);
  if (!same) {
    // Chance may have let a random model pass the first repeat.
    if (!(await repeat()).same) return unsteady;
    return { verdict: 'unsafe', reason: "a row's answer depends on the other rows in its call", largestDifference };
  }
  if (notesVary) return { verdict: 'impossible', reason: FLAW_TEXT.metadata_varies };
  if (samples.every(({ answer }) => compare(answer, samples[0]!.answer).same)) {
    return { verdict: 'untested', reason: 'it gave every sample row the same answer', inconclusive: true };
  }
  if (unpadded?.every(({ key }, at) => key === samples[at]!.key)) {
    const reason = 'no sample row was padded; see that `padding` names its inputs and has buckets for their lengths';
    return { verdict: 'untested', reason, inconclusive: true };
  }
  const reason = `rows got the same answers alone and together${padding ? ', padded or not' : ''}`;
  return { verdict: 'safe', reason, largestDifference };
}

function askAgain(subject: Subject, samples: readonly Sample[]): Promise<Sample[]> {
  return mapLimited(samples, 1, ({ row }) => subject.alone(row));
}

function differenceOf(ours: readonly Sample[], theirs: readonly Sample[]): Difference {
  return worst(ours.map(({ answer }, at) => compare(answer, theirs[at]!.answer)));
}

/** Undefined for a model that is not padded, or takes padded lengths only. */
async function withoutPadding(subject: Subject, samples: readonly Sample[]): Promise<Sample[] | undefined> {
  const { batching } = subject.settings;
  if (!batching?.padding) return undefined;
  return askAgain(subject.with({ batching: { ...batching, padding: undefined } }), samples).catch(ignoreRefusal);
}

/** Forward, backward, interleaved, as a pair and repeated to a full batch, each cut to the model's limit. */
function batchesOf(samples: readonly Sample[], limit: number): Sample[][] {
  const interleaved = [1, 0].flatMap((parity) => samples.filter((_, at) => at % 2 === parity));
  const orders = [samples, samples.toReversed(), interleaved, samples.slice(-2), repeatTo(samples, FULL_BATCH)];
  const batches: Sample[][] = [];
  for (const order of orders) {
    for (let start = 0; start < order.length - 1; start += limit) batches.push(order.slice(start, start + limit));
  }
  return batches;
}

export function repeatTo<Item>(items: readonly Item[], length: number): Item[] {
  return Array.from({ length }, (_, at) => items[at % items.length]!);
}
