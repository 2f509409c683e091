import { z } from 'zod';
import { ACTIVATIONS, TEXT_TASKS } from '../core/signature.js';
import { count, location } from '../core/units.js';

export const POOLINGS = ['cls', 'max', 'mean', 'mean_sqrt_len_tokens', 'weightedmean', 'lasttoken'] as const;
export type Pooling = (typeof POOLINGS)[number];

export const textSchema = z.strictObject({
  from: location
    .optional()
    .describe("The folder with `tokenizer.json`, or `hf:NAME`. By default the backend's. It gives the other defaults."),
  task: z.enum(TEXT_TASKS).optional().describe('What the model is for.'),
  pooling: z.enum(POOLINGS).optional().describe("How the tokens' vectors become one."),
  normalize: z.boolean().optional().describe('Scale each embedding to length 1.'),
  activation: z.enum(ACTIVATIONS).optional().describe('What is applied to the logits of a reranker or classifier.'),
  prompt: z.string().optional().describe('Put before each text, unless its caller names another prompt.'),
  maxTokens: count.optional().describe('The most tokens of one text or pair, special ones included.'),
  truncate: z
    .boolean()
    .default(true)
    .describe('Cut a longer text, unless its caller says otherwise. Else it is a 400.'),
});

export type TextSettings = z.output<typeof textSchema>;
