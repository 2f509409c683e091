import type { InferRequest } from '../../core/inference.js';
import type { Member } from './member.js';

export interface CallSpace {
  readonly size: number;
  readonly rows: number;
  readonly bytes: number;
  /** The size that costs as much as a call by itself. */
  readonly spare: number;
}

/** What the cost of a call grows with, and so who had best share one. */
export interface Packing {
  /** It does not take members in their order, so it needs some waiting to choose from. */
  readonly regroups: boolean;
  sizeOf(request: InferRequest, rows: number): number;
  sizeOfCall(members: readonly Member[]): number;
  /** Of a call with this member, where it may have `maxRows` rows. */
  maxSize(maxRows: number, member: Member): number;
  /** The first member, and whoever else fits. */
  choose(members: readonly Member[], space: CallSpace): Member[];
}

export const BY_ROWS: Packing = {
  regroups: false,
  sizeOf: (_, rows) => rows,
  sizeOfCall: (members) => members.reduce((sum, { rows }) => sum + rows, 0),
  maxSize: (maxRows) => maxRows,
  choose(members, space) {
    let [count, rows, bytes] = [0, 0, 0];
    for (const member of members) {
      rows += member.rows;
      bytes += member.bytes;
      if (count > 0 && (rows > space.size || bytes > space.bytes)) break;
      count++;
    }
    return members.slice(0, count);
  },
};
