import { createHash } from 'node:crypto';
import { sequenceIn, type UnboundRequest } from '../../core/inference.js';
import type { Service } from '../../core/service.js';

export interface Share {
  readonly name: string;
  readonly weight: number;
  readonly service: Service<UnboundRequest>;
}

/** Sends each call to one of several models by weight. A sticky header's value, or a sequence, always picks the same. */
export function split(
  shares: readonly Share[],
  stickyHeader: string | undefined,
  random: () => number,
): Service<UnboundRequest> {
  const total = shares.reduce((sum, { weight }) => sum + weight, 0);
  return async (unbound, context) => {
    const sticky = (await sequenceIn(unbound)) ?? (stickyHeader && context.header(stickyHeader));
    let point = total * (sticky ? createHash('sha256').update(sticky).digest().readUInt32BE() / 2 ** 32 : random());
    const share =
      shares.find(({ weight }) => {
        point -= weight;
        return point < 0;
      }) ?? shares.at(-1)!;
    // Already here, so that a full queue counts against the side that has it.
    context.trace.servedBy = share.name;
    return share.service(unbound, context);
  };
}
