import { z } from 'zod';
import type { ImageSettings } from '../../codecs/image/settings.js';
import { imageSchema } from '../../codecs/image/settings.js';
import { readFolderJson } from '../../codecs/model-folder.js';
import { quote } from '../../core/errors.js';
import { sameShape } from '../../core/tensor.js';
import { modelConfigIn } from './config.js';

const FILE = 'preprocessor_config.json';

const size = z.union([
  z.int(),
  z.strictObject({ height: z.int(), width: z.int() }),
  z.strictObject({ shortest_edge: z.int() }),
]);
const perChannel = z.union([z.number(), z.array(z.number())]);

const processor = z.object({
  image_processor_type: z.string().optional(),
  feature_extractor_type: z.string().optional(),
  do_resize: z.boolean().nullish(),
  do_center_crop: z.boolean().nullish(),
  do_rescale: z.boolean().nullish(),
  do_normalize: z.boolean().nullish(),
  size: size.nullish(),
  crop_size: size.nullish(),
  crop_pct: z.number().nullish(),
  resample: z.int().nullish(),
  rescale_factor: z.number().nullish(),
  image_mean: perChannel.nullish(),
  image_std: perChannel.nullish(),
});

const HALVES = { mean: 0.5, std: 0.5 };
const OPENAI = { mean: [0.48145466, 0.4578275, 0.40821073], std: [0.26862954, 0.26130258, 0.27577711] };
const SQUEEZED = { ...HALVES, size: 224, isShortSide: false, crop: undefined, resample: 2 };
const CROPPED = { ...OPENAI, size: 224, isShortSide: true, crop: 224, resample: 3 };

/** What each class assumes where its file is silent, and whether a bare `size` is the short side's. */
const CLASSES = {
  vit: SQUEEZED,
  siglip: { ...SQUEEZED, resample: 3 },
  deit: { ...SQUEEZED, size: 256, crop: 224, resample: 3 },
  beit: { ...SQUEEZED, size: 256, crop: 224, resample: 3 },
  bit: CROPPED,
  clip: CROPPED,
  mobilenetv1: { ...CROPPED, ...HALVES, size: 256, resample: 2 },
  mobilenetv2: { ...CROPPED, ...HALVES, size: 256, resample: 2 },
  convnext: { ...SQUEEZED, size: 384, isShortSide: true },
};

/** From this size up, ConvNext's processor squeezes and does not crop. */
const CONVNEXT_SQUEEZES = 384;

/** How the folder's own processor makes a tensor of an image; undefined for a model of another kind. */
export function imageSettingsIn(folder: string): ImageSettings | undefined {
  const own = readFolderJson(folder, FILE, processor);
  if (!own) return undefined;
  const refuse = (problem: string) => new Error(`${folder}/${FILE}: ${problem}; set \`image\` on the model instead`);
  const name = own.image_processor_type ?? own.feature_extractor_type ?? modelConfigIn(folder).model_type ?? '';
  const kind = name.replace(/(ImageProcessor(Fast)?|FeatureExtractor)$|_/g, '').toLowerCase();
  if (!Object.hasOwn(CLASSES, kind)) {
    if ((own.size ?? own.image_mean) === undefined) return undefined;
    throw refuse(`the processor ${quote(name)} is not known`);
  }
  const usual = CLASSES[kind as keyof typeof CLASSES];
  const resample = { 2: 'bilinear', 3: 'bicubic' }[own.resample ?? usual.resample];
  if (!resample) throw refuse(`resample ${own.resample} is neither bilinear (2) nor bicubic (3)`);

  const sides = (given: z.output<typeof size>): [number, number] =>
    typeof given === 'number'
      ? [given, given]
      : 'height' in given
        ? [given.height, given.width]
        : sides(given.shortest_edge);
  const wanted = own.size ?? usual.size;
  const [side] = sides(wanted);
  const isShortSide = typeof wanted === 'number' ? usual.isShortSide : 'shortest_edge' in wanted;
  const crop =
    (own.do_center_crop ?? usual.crop !== undefined) ? sides(own.crop_size ?? usual.crop ?? side) : undefined;

  let framing: object;
  if (own.do_resize === false) {
    if (crop) throw refuse('a crop without a resize cannot be followed');
    framing = {};
  } else if (kind === 'convnext') {
    const resize = Math.floor(side / (own.crop_pct ?? 224 / 256));
    framing = side < CONVNEXT_SQUEEZES ? { resize, size: side } : { size: side };
  } else if (isShortSide) framing = { resize: side, size: crop };
  else if (crop && !sameShape(crop, sides(wanted))) throw refuse('a crop of a squeezed image cannot be followed');
  else framing = { size: sides(wanted) };

  return imageSchema.parse({
    ...framing,
    resample,
    centre: 'transformers',
    scale: own.do_rescale === false ? 1 : (own.rescale_factor ?? undefined),
    ...(own.do_normalize !== false && { mean: own.image_mean ?? usual.mean, std: own.image_std ?? usual.std }),
  });
}
