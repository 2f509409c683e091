import { nested } from '../../codecs/json/from-tensor.js';
import { jsonText } from '../../codecs/json/write.js';
import type { GatewayError } from '../../core/errors.js';
import { sliceRows } from '../../core/rows.js';
import type { Tensor } from '../../core/tensor.js';
import { UNNAMED_OUTPUT } from '../binding/outputs.js';
import type { Differences } from './differences.js';
import { Distribution } from './distribution.js';

const WORST_ROWS = 10;
/** Outputs, kinds of changed label, and causes of errors. Any more are only counted. */
const MAX_KINDS = 100;
const MAX_VALUE_LENGTH = 200;

export type Side = 0 | 1;

/** Where a row came from: its number in a file, or in the request of this id. */
export interface Place {
  readonly row: number;
  readonly id?: string;
}

interface WorstRow extends Place {
  readonly output: string;
  /** Null where more than numbers differ. */
  readonly difference: number | null;
  readonly values?: readonly [string, string];
}

interface OutputTally {
  readonly names: readonly [string, string];
  agree: number;
  disagree: number;
  flaw?: string;
  readonly gaps: Distribution;
  readonly changes: Map<string, { readonly from: string; readonly to: string; rows: number }>;
}

export type Summary = ReturnType<Report['summary']>;

/** All that is known of how two models differ, in bounded memory. `compare` and the live shadow both keep one. */
export class Report {
  #agree = 0;
  #disagree = 0;
  #errors = 0;
  #worst: WorstRow[] = [];
  readonly #outputs = new Map<string, OutputTally>();
  readonly #unpaired = new Set<string>();
  readonly #causes = new Map<string, { model: string; status: number; message: string; rows: number; first: Place }>();
  readonly #latency = [new Distribution(), new Distribution()] as const;

  constructor(
    private readonly models: readonly [string, string],
    private readonly tolerance: number,
  ) {}

  add({ rows, outputs, unpaired, values }: Differences, placeOf: (row: number) => Place): void {
    const tallies = outputs.map(({ names }) => this.#tallyOf(names));
    for (const name of unpaired) if (this.#unpaired.size < MAX_KINDS) this.#unpaired.add(name);
    for (let row = 0; row < rows; row++) {
      let worst = -1;
      for (const [at, { gaps, disagrees, isLabel, flaw }] of outputs.entries()) {
        const tally = tallies[at]!;
        if (gaps[row] !== Infinity) tally.gaps.add(gaps[row]!);
        tally[disagrees[row] ? 'disagree' : 'agree']++;
        if (!disagrees[row]) continue;
        tally.flaw ??= flaw;
        if (isLabel && values) noteChange(tally, shown(values[at]!, row, rows));
        if (worst < 0 || gaps[row]! > outputs[worst]!.gaps[row]!) worst = at;
      }
      if (worst < 0 && outputs.length > 0) this.#agree++;
      else this.#disagree++;
      const gap = outputs[worst]?.gaps[row];
      if (gap === undefined || gap <= gapOf(this.#worst[WORST_ROWS - 1])) continue;
      const entry = { ...placeOf(row), output: tallies[worst]!.names[0], difference: gap === Infinity ? null : gap };
      this.#worst.push({ ...entry, values: values && shown(values[worst]!, row, rows) });
      this.#worst = this.#worst.sort((a, b) => Math.sign(gapOf(b) - gapOf(a)) || 0).slice(0, WORST_ROWS);
    }
  }

  /** Rows that one side or both could not answer. Causes that differ only in their numbers and values are one. */
  fail(
    rows: number,
    first: Place,
    failures: readonly (readonly [Side, Pick<GatewayError, 'status' | 'message'>])[],
  ): void {
    this.#errors += rows;
    for (const [side, { status, message }] of failures) {
      const key = `${side} ${status} ${message.replace(/ is "[^"]*"|-?\d[\d.e+-]*/g, '')}`;
      const cause = this.#causes.get(key) ?? { model: this.models[side], status, message, rows: 0, first };
      cause.rows += rows;
      if (this.#causes.size < MAX_KINDS) this.#causes.set(key, cause);
    }
  }

  time(side: Side, ms: number): void {
    this.#latency[side].add(ms);
  }

  summary() {
    const byRows = <Entry extends { rows: number }>(entries: Iterable<Entry>) =>
      [...entries].sort((a, b) => b.rows - a.rows);
    return {
      models: this.models,
      tolerance: this.tolerance,
      rows: this.#agree + this.#disagree + this.#errors,
      agree: this.#agree,
      disagree: this.#disagree,
      errors: this.#errors,
      outputs: Array.from(this.#outputs.values(), ({ gaps, changes, ...counts }) => ({
        ...counts,
        largest: gaps.largest,
        median: gaps.quantile(0.5),
        p99: gaps.quantile(0.99),
        decades: gaps.decades(),
        changes: byRows(changes.values()),
      })),
      unpaired: [...this.#unpaired],
      worst: this.#worst,
      causes: byRows(this.#causes.values()),
      latency: this.#latency.map((times, side) => ({
        model: this.models[side]!,
        calls: times.count,
        p50Ms: times.quantile(0.5),
        p99Ms: times.quantile(0.99),
      })),
    };
  }

  #tallyOf(given: readonly [string, string]): OutputTally {
    const names = [given[0] || UNNAMED_OUTPUT, given[1] || UNNAMED_OUTPUT] as const;
    const key = JSON.stringify(names);
    const tally = this.#outputs.get(key) ?? {
      names,
      agree: 0,
      disagree: 0,
      gaps: new Distribution(),
      changes: new Map(),
    };
    if (this.#outputs.size < MAX_KINDS) this.#outputs.set(key, tally);
    return tally;
  }
}

function gapOf(row: WorstRow | undefined): number {
  return row ? (row.difference ?? Infinity) : -1;
}

function noteChange({ changes }: OutputTally, [from, to]: readonly [string, string]): void {
  const change = changes.get(`${from} ${to}`) ?? { from, to, rows: 0 };
  change.rows++;
  if (changes.size < MAX_KINDS) changes.set(`${from} ${to}`, change);
}

/** Each side's row, as JSON. */
function shown(pair: readonly [Tensor, Tensor], row: number, rows: number): [string, string] {
  return pair.map((tensor) => {
    const own = tensor.shape[0] === rows ? sliceRows(tensor, row, row + 1) : tensor;
    const text = jsonText(nested({ ...own, shape: own.shape.filter((size) => size !== 1) }, { bytes: 'b64' }));
    return text.length > MAX_VALUE_LENGTH ? `${text.slice(0, MAX_VALUE_LENGTH)}…` : text;
  }) as [string, string];
}
