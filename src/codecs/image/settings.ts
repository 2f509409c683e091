import { z } from 'zod';
import { count } from '../../core/units.js';

const perChannel = z.union([z.number().transform((one) => [one]), z.array(z.number()).min(1)]);

export const imageSchema = z.strictObject({
  resize: count.optional().describe('Scale the shorter side to this, then crop the centre. Otherwise stretch to fit.'),
  crop: count.optional().describe("The side of the centre crop, where the signature's size is variable."),
  scale: z.number().optional().describe('Multiplies each 0-255 value. The default is 1/255 for floats, else 1.'),
  mean: perChannel.optional().describe('Subtracted after scaling: one number, or one per channel.'),
  std: perChannel.optional().describe('Divides last: one number, or one per channel.'),
  maxPixels: count.default(50_000_000).describe('A larger image is a 413.'),
});

export type ImageSettings = z.output<typeof imageSchema>;
