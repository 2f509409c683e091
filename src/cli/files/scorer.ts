import { setTimeout as sleep } from 'node:timers/promises';
import { suggest } from '../../config/problems.js';
import { badReply, GatewayError, quote } from '../../core/errors.js';
import type { InferResponse, Payload } from '../../core/inference.js';
import { ownRequest } from '../../core/inference.js';
import { commonRows, repeatRows } from '../../core/rows.js';
import type { Signature } from '../../core/signature.js';
import { type Tensor, totalSize } from '../../core/tensor.js';
import { loosely, namesTakenBy } from '../../model/binding/names.js';
import type { Model } from '../../model/model.js';
import type { Status } from '../../runtime/call.js';
import type { Runtime } from '../../runtime/runtime.js';
import { BLOCK_BYTES, type Block, type Rows } from './block.js';
import type { Stretch } from './input.js';

const FIRST_ROWS = 64;
/** Calls grow for as long as they take less than this. */
const QUICK_MS = 1_000;
const PATIENCE_MS = 10 * 60_000;
/** For a backend that has not answered yet, and may not exist. */
const FIRST_PATIENCE_MS = 10_000;
/** So many rows that fail one after another, from the start or by the model's fault, are not each to blame. */
const MAX_FAILURES_IN_A_ROW = 200;

/** What came of some rows of a block. One that failed is one row. */
export type Piece = { readonly start: number; readonly end: number } & (
  | { readonly rows: Rows; readonly outputs: readonly Tensor[]; readonly ms: number }
  | { readonly error: GatewayError }
);

export interface ScorerOptions {
  readonly keep: readonly string[];
  /** The most in one call. */
  readonly rows?: number;

  say(text: string): void;
}

/** Sends a file's rows through one model, by the same path as any caller's. */
export class Scorer {
  /** The model has answered some row, in this run or the one that it continues. */
  hasAnswered = false;
  /** How many rows have outputs of a block's size. It is a guess until some have been answered. */
  blockRows: number;
  readonly #model: Model;
  #most: number;
  #size: number;
  #failures = 0;
  #saidAt = -Infinity;

  constructor(
    private readonly runtime: Runtime,
    name: string,
    private readonly options: ScorerOptions,
  ) {
    const { models } = runtime.deployment;
    if (!models.has(name))
      throw new Error(`the config has no model ${quote(name)}${suggest(name, [...models.keys()])}`);
    this.#model = models.get(name)!;
    this.#most = options.rows ?? Infinity;
    this.#size = options.rows ?? FIRST_ROWS;
    this.blockRows = Math.max(this.#size, 4 * FIRST_ROWS);
  }

  /** In order. A call that fails is halved until the rows to blame stand alone. */
  async run(block: Block, start: number, end: number, size = Infinity): Promise<Piece[]> {
    const pieces: Piece[] = [];
    for (let at = start; at < end; ) {
      const stop = Math.min(end, at + size, at + this.#size);
      const piece = await this.#attempt(block, at, stop);
      if ('error' in piece && stop - at > 1)
        pieces.push(...(await this.run(block, at, stop, Math.ceil((stop - at) / 2))));
      else pieces.push(this.#judged(piece));
      at = stop;
    }
    return pieces;
  }

  #judged(piece: Piece): Piece {
    const isSuspect = 'error' in piece && (!this.hasAnswered || piece.error.status >= 500);
    this.hasAnswered ||= !('error' in piece);
    this.#failures = isSuspect ? this.#failures + 1 : 0;
    if (isSuspect && this.#failures >= MAX_FAILURES_IN_A_ROW) {
      throw new Error(
        `${quote(this.#model.name)} has failed on ${this.#failures} rows in a row; on the last: ${piece.error.message}`,
      );
    }
    return piece;
  }

  async #attempt(block: Block, start: number, end: number): Promise<Piece> {
    const count = end - start;
    try {
      const rows = await block.read(start, end);
      const signature = await this.#patiently(async () => this.#model.signature());
      const payload = rows.payload((names, unplaced = []) =>
        inputsAmong(names, unplaced, this.options.keep, signature),
      );
      const { outputs, ms } = await this.#patiently(() =>
        this.#infer({ ...payload, byRow: 'always', ignoreExtraInputs: true }),
      );
      this.blockRows = Math.ceil((count * BLOCK_BYTES) / totalSize(outputs));
      if (count === this.#size && ms < Math.min(QUICK_MS, this.#model.settings.timeout / 8))
        this.#size = Math.min(2 * count, this.#most);
      if (commonRows(outputs) === count) return { start, end, rows, outputs, ms };
      if (count === 1) return { start, end, rows, outputs: outputs.map((output) => repeatRows(output, 1)), ms };
      throw badReply('it does not have an entry per row');
    } catch (error) {
      if (!(error instanceof GatewayError)) throw error;
      if (error.code === 'internal') throw error.cause;
      if (count > 1 && error.code === 'too_large') this.#most = Math.ceil(count / 2);
      if (count > 1 && ['too_large', 'deadline'].includes(error.code))
        this.#size = Math.min(this.#size, Math.ceil(count / 2));
      return { start, end, error };
    }
  }

  /** Waits out overload, and a backend that is away. */
  async #patiently<Result>(work: () => Promise<Result>): Promise<Result> {
    const startedAt = performance.now();
    for (let waitMs = 50; ; waitMs = Math.min(2 * waitMs, 5_000)) {
      try {
        return await work();
      } catch (error) {
        if (!(error instanceof GatewayError) || !['unavailable', 'unreachable', 'rate_limited'].includes(error.code))
          throw error;
        const now = performance.now();
        const text = `${quote(this.#model.name)}: ${error.message}`;
        const isUp = waitMs >= 200 && (await this.#model.ready().catch(() => false));
        // A row that makes a healthy server drop its connection is a bad row.
        if (isUp && error.code === 'unreachable') throw error;
        if (now - startedAt > (this.hasAnswered || isUp ? PATIENCE_MS : FIRST_PATIENCE_MS)) throw new Error(text);
        if (now - startedAt > 1_000 && now - this.#saidAt > 30_000) {
          this.#saidAt = now;
          this.options.say(`waiting for ${text}`);
        }
        await sleep(waitMs);
      }
    }
  }

  async #infer(payload: Payload): Promise<{ outputs: readonly Tensor[]; ms: number }> {
    const startedAt = performance.now();
    const { outcome } = await this.runtime.handle<Status & { outcome: InferResponse | GatewayError }>({
      header: () => undefined,
      isOpen: () => true,
      // As a caller of plain JSON, it gets what `topK` makes of the scores.
      answer: async (call) => ({
        status: 200,
        headers: {},
        outcome: await call.infer(this.#model, { ...ownRequest(payload), protocol: 'json' }),
      }),
      refuse: (error) => ({ status: error.status, headers: {}, outcome: error }),
    });
    if (outcome instanceof GatewayError) throw outcome;
    return { outputs: outcome.outputs, ms: performance.now() - startedAt };
  }
}

/** The columns that the model names, if those are all that it needs. Else also any others that are not there to be kept. */
function inputsAmong(
  placed: readonly string[],
  unplaced: readonly string[],
  keep: readonly string[],
  { inputs, extraColumns }: Signature,
): readonly string[] {
  const taken = new Set(inputs.flatMap((spec) => [spec.name, ...namesTakenBy(spec)]).map(loosely));
  const isTaken = (name: string) => taken.has(loosely(name));
  const names = [...placed, ...unplaced.filter(isTaken)];
  const [only, other] = inputs;
  if (!other && only?.shape?.[1] === names.length && typeof only.columns !== 'object') return names;
  const sent = names.map(loosely);
  const isNamed =
    extraColumns !== 'refuse' &&
    inputs.length > 0 &&
    inputs.every((spec) => namesTakenBy(spec).every((name) => sent.includes(loosely(name))));
  const chosen = names.filter((name) => isTaken(name) || (!isNamed && !keep.includes(name)));
  return chosen.length > 0 ? chosen : names;
}

/** Cuts stretches short where the models' outputs are wide, since all of one's are held until it is done. */
export async function* cutFor(scorers: readonly Scorer[], stretches: AsyncIterable<Stretch>): AsyncGenerator<Stretch> {
  for await (const whole of stretches) {
    for (let { start } = whole; start < whole.end; ) {
      const end = Math.min(whole.end, ...scorers.map(({ blockRows }) => start + blockRows));
      yield { ...whole, start, end, number: whole.number + start - whole.start };
      start = end;
    }
  }
}

/** Maps in order, with up to `width` under way. */
export async function* inOrder<Item, Result>(
  items: AsyncIterable<Item>,
  width: number,
  work: (item: Item) => Promise<Result>,
): AsyncGenerator<Result> {
  const running: Promise<Result>[] = [];
  for await (const item of items) {
    const result = work(item);
    // Its failure is raised in its turn.
    result.catch(() => undefined);
    if (running.push(result) >= width) yield await running.shift()!;
  }
  for (const result of running) yield await result;
}
