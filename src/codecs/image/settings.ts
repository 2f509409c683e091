import { z } from 'zod';
import { count } from '../../core/units.js';

const perChannel = z.union([z.number().transform((one) => [one]), z.array(z.number()).min(1)]);

export const imageSchema = z.strictObject({
  resize: count.optional().describe('Scale the shorter side to this, then crop the centre. Otherwise stretch to fit.'),
  crop: count.optional().describe("The side of the centre crop, where the signature's size is variable."),
  size: z
    .union([count.transform((side) => [side, side]), z.array(count).length(2)], {
      error: 'expected a side, or [height, width]',
    })
    .optional()
    .describe("A side, or `[height, width]`, where the signature's size is variable."),
  fit: z
    .enum(['stretch', 'crop', 'letterbox'])
    .optional()
    .describe('How an image of other proportions gets that size. The default is `crop` with `resize`, else `stretch`.'),
  centre: z
    .enum(['torchvision', 'transformers'])
    .default('torchvision')
    .describe('Whose centre crop to follow. With an odd margin, they can be a pixel apart.'),
  channels: z.enum(['rgb', 'bgr']).default('rgb').describe('Their order, which `mean` and `std` follow too.'),
  resample: z.enum(['bilinear', 'bicubic']).default('bilinear').describe("Pillow's filter of that name."),
  exif: z
    .enum(['apply', 'ignore'])
    .default('apply')
    .describe("Whether a photo's recorded orientation turns it upright."),
  scale: z
    .number()
    .optional()
    .describe('Multiplies each value. The default makes floats run from 0 to 1, and is else 1.'),
  mean: perChannel.optional().describe('Subtracted after scaling: one number, or one per channel.'),
  std: perChannel.optional().describe('Divides last: one number, or one per channel.'),
  maxPixels: count.default(50_000_000).describe('A larger image is a 413.'),
});

export type ImageSettings = z.output<typeof imageSchema>;
