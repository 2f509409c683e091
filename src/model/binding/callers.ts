import type { UnboundRequest } from '../../core/inference.js';

/** What the callers of a protocol count on, whatever the backend. */
interface CallerTraits {
  /** They can read the model's metadata, which promises them its tensors and not a label map. */
  readonly readsMetadata?: boolean;
  /** Their replies name and type every output, so the backend's own row text will not do. */
  readonly needsTensors?: boolean;
  /** Parameters meant for a server of their protocol and not for the model, which a bridge may therefore drop. */
  readonly serverHints?: readonly string[];
}

const CALLERS: Readonly<Record<string, CallerTraits>> = {
  v2: { readsMetadata: true, needsTensors: true, serverHints: ['content_type', 'headers', 'priority', 'timeout'] },
  tfserving: { readsMetadata: true },
};

export function callerTraits({ protocol, message }: UnboundRequest): CallerTraits {
  const traits = CALLERS[protocol] ?? {};
  // Only gRPC has no message to relay, and its replies are typed in every protocol.
  return message ? traits : { ...traits, needsTensors: true };
}
