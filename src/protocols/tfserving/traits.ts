import type { Traits } from '../../core/replica.js';

/** What TF Serving carries over either transport. */
export const TF_TRAITS: Traits = { protocol: 'tfserving', operations: ['predict'], versions: true, signatures: true };
