import type { Packing } from '../batching/packing.js';
import { lengthOfRow } from './rows.js';

/** Only this many of the oldest rows are considered, so that choosing costs little however long the queue. */
const WINDOW = 512;

/** A row costs its tokens, and a call is padded to its longest row. */
export function byTokens(maxTokens: number): Packing {
  return {
    regroups: true,
    sizeOf: lengthOfRow,
    sizeOfCall: (members) => members.length * Math.max(...members.map(({ size }) => size)),
    maxSize: (maxRows, { size }) => Math.min(maxTokens, maxRows * size),
    choose: (members, { size, rows, spare }) =>
      likeLengths(members.slice(0, WINDOW), ({ size }) => size, { tokens: size, rows, spare }),
  };
}

export interface CallRoom {
  /** Padding included. */
  readonly tokens: number;
  readonly rows: number;
  /** As many tokens as cost what a further call does. A row that adds more padding than this is better left to one. */
  readonly spare: number;
}

/** The first row, so that none starves, and those nearest to it in length. */
export function likeLengths<Row>(rows: readonly Row[], lengthOf: (row: Row) => number, room: CallRoom): Row[] {
  const [first, ...others] = rows as [Row, ...Row[]];
  const own = lengthOf(first);
  others.sort((a, b) => Math.abs(lengthOf(a) - own) - Math.abs(lengthOf(b) - own));
  const chosen = [first];
  let longest = own;
  for (const row of others) {
    if (chosen.length >= room.rows) break;
    const length = lengthOf(row);
    const padded = (chosen.length + 1) * Math.max(longest, length);
    if (padded > room.tokens || padded - chosen.length * longest - length > room.spare) continue;
    chosen.push(row);
    longest = Math.max(longest, length);
  }
  return chosen;
}
