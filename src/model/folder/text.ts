import { join } from 'node:path';
import { z } from 'zod';
import { readFolderJson } from '../../codecs/model-folder.js';
import type { Pooling, TextSettings } from '../../config/text-schema.js';
import { quote } from '../../core/errors.js';
import { readNamedFileIfAny } from '../../core/files.js';
import type { Activation, TextTask } from '../../core/signature.js';
import { ACTIVATIONS } from '../../core/signature.js';
import type { ModelConfig } from './config.js';
import { labelsOf, modelConfigIn, usualActivation } from './config.js';
import type { Modules } from './modules.js';
import { readModules } from './modules.js';

/** Where a folder gives no length. */
const USUAL_MAX_TOKENS = 512;
/** These number their positions from past the padding token's id. */
const OFFSET_POSITIONS = /roberta|camembert|mpnet/;

const tokenizerConfig = z.object({
  model_max_length: z.number().nullish(),
  truncation_side: z.enum(['left', 'right']).default('right'),
  model_input_names: z.array(z.string()).optional(),
});
const encoderConfig = z.object({ max_seq_length: z.int().nullish(), do_lower_case: z.boolean().optional() });
const libraryConfig = z.object({
  prompts: z.record(z.string(), z.string()).nullish(),
  default_prompt_name: z.string().nullish(),
  activation_fn: z.string().nullish(),
  truncate_dim: z.int().nullish(),
});

/** All that is done to a text before its encoder and after it: what the config says, over what the folder says. */
export interface TextRecipe extends Modules {
  readonly task: TextTask;
  readonly tokenizer: Uint8Array;
  readonly lowerCase: boolean;
  /** sentence-transformers drops the white space around a text, which a byte-level tokenizer would read. */
  readonly trims: boolean;
  readonly padId: number;
  /** For a backend that does not list its inputs. */
  readonly inputNames: readonly string[];
  readonly maxTokens: number;
  readonly truncate: boolean;
  readonly side: 'left' | 'right';
  readonly prompts: ReadonlyMap<string, string>;
  readonly prompt: string;
  /** Of each token's vector. */
  readonly hiddenSize: number | undefined;
  /** The pooling where neither the config nor the folder has one. */
  readonly usualPooling: Pooling;
  /** How many of an embedding's values are kept. */
  readonly keptWidth: number | undefined;
  readonly labels: readonly string[] | undefined;
  readonly activation: Activation;
}

export function hasTokenizer(folder: string): boolean {
  return ['tokenizer.json', 'tokenizer_config.json'].some((file) => readNamedFileIfAny(join(folder, file)));
}

export function readRecipe(folder: string, settings: TextSettings): TextRecipe {
  const tokenizer = readNamedFileIfAny(join(folder, 'tokenizer.json'));
  if (!tokenizer) throw new Error(`${folder} has no tokenizer.json; \`optimum-cli export onnx\` writes one`);
  const config = modelConfigIn(folder);
  const tokenizing = readFolderJson(folder, 'tokenizer_config.json', tokenizerConfig);
  const encoding = readFolderJson(folder, 'sentence_bert_config.json', encoderConfig);
  const library = readFolderJson(folder, 'config_sentence_transformers.json', libraryConfig);
  const modules = readModules(folder);
  const task = settings.task ?? taskIn(config, modules);
  const padId = config.pad_token_id ?? 0;

  const offset = OFFSET_POSITIONS.test(config.model_type ?? '') ? padId + 1 : 0;
  const positions = Math.max(config.max_position_embeddings ?? 0, 0) - offset;
  // A tokenizer without a limit has an enormous one.
  const limits = [positions, tokenizing?.model_max_length ?? 0].filter((limit) => limit > 0 && limit < 1e9);
  const maxTokens =
    settings.maxTokens ?? encoding?.max_seq_length ?? (limits.length > 0 ? Math.min(...limits) : USUAL_MAX_TOKENS);
  if (settings.maxTokens !== undefined && positions > 0 && maxTokens > positions) {
    throw new Error(`maxTokens is ${maxTokens}, but the model has only ${positions} positions`);
  }

  const prompts = new Map(Object.entries(library?.prompts ?? {}));
  const promptName = library?.default_prompt_name;
  if (promptName && !prompts.has(promptName))
    throw new Error(`the default prompt ${quote(promptName)} is not among the folder's prompts`);
  const declared =
    library?.activation_fn ??
    config.sentence_transformers?.activation_fn ??
    config.sbert_ce_default_activation_function;

  return {
    ...modules,
    task,
    tokenizer,
    lowerCase: encoding?.do_lower_case ?? false,
    trims: modules.pooling !== undefined,
    padId,
    inputNames: tokenizing?.model_input_names ?? [
      'input_ids',
      'attention_mask',
      ...(config.model_type === 'bert' ? ['token_type_ids'] : []),
    ],
    maxTokens,
    truncate: settings.truncate,
    side: tokenizing?.truncation_side ?? 'right',
    prompts,
    prompt: settings.prompt ?? prompts.get(promptName ?? '') ?? '',
    hiddenSize: config.hidden_size ?? config.dim,
    pooling: settings.pooling ? [settings.pooling] : modules.pooling,
    usualPooling: config.architectures?.[0]?.endsWith('ForCausalLM') ? 'lasttoken' : 'mean',
    normalize: settings.normalize ?? modules.normalize,
    keptWidth: library?.truncate_dim ?? undefined,
    labels: labelsOf(config),
    activation:
      settings.activation ??
      (declared ? activationNamed(declared) : task === 'rerank' ? 'sigmoid' : usualActivation(config)),
  };
}

function taskIn(config: ModelConfig, { pooling }: Modules): TextTask {
  const [architecture = 'Model'] = config.architectures ?? [];
  if (pooling) return 'embed';
  if (architecture.endsWith('ForSequenceClassification')) return labelsOf(config)?.length === 1 ? 'rerank' : 'classify';
  if (/(Model|ForMaskedLM|ForPreTraining)$/.test(architecture) && !architecture.includes('LMHead')) return 'embed';
  throw new Error(
    `a ${architecture} neither embeds, reranks nor classifies texts; set \`text.task\`, or \`text: false\` for its bare graph`,
  );
}

function activationNamed(path: string): Activation {
  const name = path.split('.').at(-1)!.toLowerCase();
  const activation = ACTIVATIONS.find((each) => each === (name === 'identity' ? 'none' : name));
  if (!activation) throw new Error(`the activation ${quote(path)} cannot be honoured; set \`text.activation\``);
  return activation;
}
