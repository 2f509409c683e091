import type { ImageSettings } from '../../codecs/image/settings.js';
import type { ModelSettings } from '../../config/model-schema.js';
import { ConfigError } from '../../config/problems.js';
import { textSchema } from '../../config/text-schema.js';
import { messageOf } from '../../core/errors.js';
import type { Traits } from '../../core/replica.js';
import type { OutputSpec } from '../../core/signature.js';
import { labelsOf, modelConfigIn, usualActivation } from './config.js';
import { imageSettingsIn } from './image.js';
import type { TextRecipe } from './text.js';
import { hasTokenizer, readRecipe } from './text.js';

/** What a model's folder adds to its config. */
export interface FolderFacts {
  readonly recipe?: TextRecipe;
  readonly image?: ImageSettings;
  readonly classes?: Pick<OutputSpec, 'labels' | 'activation'>;
}

export function folderFacts(name: string, settings: ModelSettings, { folder }: Traits): FolderFacts {
  const { text } = settings;
  const from = (text ? text.from : undefined) ?? folder;
  try {
    if (text && from === undefined) throw new Error('set `from` to the folder that has the tokenizer, or to hf:NAME');
    if (from === undefined) return {};
    if (text ?? hasTokenizer(from)) return { recipe: readRecipe(from, text || textSchema.parse({})) };
    const config = modelConfigIn(from);
    const classifies = config.architectures?.[0]?.endsWith('ForImageClassification');
    return {
      image: settings.image ?? imageSettingsIn(from),
      classes: classifies ? { labels: labelsOf(config), activation: usualActivation(config) } : undefined,
    };
  } catch (error) {
    throw new ConfigError([
      { path: ['models', name, ...(text ? ['text'] : [])], atKey: true, message: messageOf(error) },
    ]);
  }
}
