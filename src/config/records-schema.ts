import { z } from 'zod';
import { count, headerName, headerValue, name, outputFolder, size } from '../core/units.js';

const sample = z.number().min(0).max(1).default(1).describe('The share of calls to take.');

export const captureSchema = z
  .strictObject({
    sample,
    path: outputFolder.optional().describe('A folder for JSON Lines that `score` and `compare` read.'),
    maxSize: size.prefault('1GiB').describe("The most that this model's files there may hold. The oldest go first."),
    url: z
      .url({ protocol: /^https?$/ })
      .optional()
      .describe('Where to post CloudEvents.'),
    headers: z.record(headerName, headerValue).default({}).describe('Sent with every event, such as a secret.'),
    protocol: z
      .enum(['v2', 'kserve-v1', 'seldon'])
      .default('v2')
      .describe("The form of the events' bodies and headers."),
    events: z
      .enum(['all', 'request', 'response'])
      .default('all')
      .describe('Which to post. A detector wants only requests.'),
  })
  .refine(({ path, url }) => (path ?? url) !== undefined, 'add a path or a url');

export const monitorSchema = z.strictObject({
  model: name.describe('The detector. Its numeric outputs become metrics.'),
  rows: count.default(1000).describe('How many input rows it gets at a time.'),
  sample,
});

export type CaptureSettings = z.output<typeof captureSchema>;
export type MonitorSettings = z.output<typeof monitorSchema>;
