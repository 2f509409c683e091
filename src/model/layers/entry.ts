import type { UnboundRequest } from '../../core/inference.js';
import type { Layer } from '../../core/service.js';

/** Notes who answers, and picks out the caller's headers that this backend may see. */
export function entry(name: string, forwardHeaders: readonly string[]): Layer<UnboundRequest> {
  return (next) => (unbound, context) => {
    context.trace.servedBy = name;
    if (forwardHeaders.length === 0) return next(unbound, context);
    const sent = forwardHeaders.map((header) => [header, context.header(header)] as const);
    const forwarded = Object.fromEntries(sent.filter((pair): pair is [string, string] => pair[1] !== undefined));
    return next(unbound, { ...context, forwarded });
  };
}
