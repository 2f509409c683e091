import type { Traits } from '../../core/replica.js';
import type { Finding } from '../recognition.js';

/** What TF Serving carries over either transport. */
export const TF_TRAITS: Traits = { protocol: 'tfserving', operations: ['predict'], versions: true, signatures: true };

export const TF_FINDING: Finding = { product: 'TF Serving', backendName: 'tfserving', models: 'unlisted' };
