import { Ceiling } from './ceiling.js';
import type { RowsSeen } from './evidence.js';
import { Evidence } from './evidence.js';
import type { Member } from './member.js';
import type { CallSpace, Packing } from './packing.js';
import { BY_ROWS } from './packing.js';

/** The callers with one batch key, oldest first, and what is known about calls with that key. */
export class Group {
  members: Member[] = [];
  size = 0;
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
    this.size += member.size;
  }

  remove(member: Member): boolean {
    const at = this.members.indexOf(member);
    if (at >= 0) this.size -= this.members.splice(at, 1)[0]!.size;
    return at >= 0;
  }

  /** The oldest member, and those who are to share its call. */
  takeBatch(packing: Packing, space: CallSpace): Member[] {
    const taken = packing.choose(this.members, space);
    if (taken.length > 1 && this.evidence.couldBeAccident(BY_ROWS.sizeOfCall(taken), taken[0]!.request.signature))
      taken.pop();
    if (packing.regroups) {
      const gone = new Set(taken);
      this.members = this.members.filter((member) => !gone.has(member));
    } else this.members.splice(0, taken.length);
    for (const { size } of taken) this.size -= size;
    return taken;
  }
}
