import type { Traits } from '../../core/replica.js';

/** What V2 carries over either transport. */
export const V2_TRAITS: Traits = {
  protocol: 'v2',
  operations: ['predict'],
  parameters: true,
  versions: true,
  selectsOutputs: true,
  forms: ['table', 'tensors'],
};
