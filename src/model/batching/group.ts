import type { GatewayError } from '../../core/errors.js';
import type { InferRequest, InferResponse } from '../../core/inference.js';
import type { Context } from '../../core/service.js';
import { Ceiling } from './ceiling.js';
import type { RowsSeen } from './evidence.js';
import { Evidence } from './evidence.js';

/** One caller, from its arrival in the queue until its answer. */
export interface Member {
  readonly request: InferRequest;
  readonly context: Context;
  readonly rows: number;
  readonly bytes: number;
  readonly arrival: number;
  resolve(response: InferResponse): void;
  reject(error: GatewayError): void;
}

/** The callers with one batch key, oldest first, and what is known about calls with that key. */
export class Group {
  members: Member[] = [];
  rows = 0;
  evidence: Evidence;

  pausedUntil = -Infinity;
  readonly ceiling = new Ceiling();

  constructor(private readonly rowsSeen: RowsSeen) {
    this.evidence = new Evidence(rowsSeen);
  }

  /** Its calls run alone until then, and afterwards have to prove themselves anew. */
  pause(until: number): void {
    this.pausedUntil = until;
    this.evidence = new Evidence(this.rowsSeen);
  }

  add(member: Member): void {
    this.members.push(member);
    this.rows += member.rows;
  }

  remove(member: Member): boolean {
    const at = this.members.indexOf(member);
    if (at >= 0) this.#take(at, 1);
    return at >= 0;
  }

  /** The oldest members, up to these limits, and at least one. */
  takeBatch(maxRows: number, maxBytes: number): Member[] {
    const { signature } = this.members[0]!.request;
    let count = 0;
    let rows = 0;
    let bytes = 0;
    for (const member of this.members) {
      bytes += member.bytes;
      if (count > 0 && (rows + member.rows > maxRows || bytes > maxBytes)) break;
      rows += member.rows;
      count++;
    }
    if (count > 1 && this.evidence.couldBeAccident(rows, signature)) count--;
    return this.#take(0, count);
  }

  #take(start: number, count: number): Member[] {
    const taken = this.members.splice(start, count);
    for (const member of taken) this.rows -= member.rows;
    return taken;
  }
}
