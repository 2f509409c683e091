import { z } from 'zod';
import { readFolderJson } from '../../codecs/model-folder.js';
import type { Activation } from '../../core/signature.js';

const activation = z.string().nullish();

const modelConfig = z.object({
  architectures: z.array(z.string()).nullish(),
  model_type: z.string().optional(),
  hidden_size: z.int().optional(),
  dim: z.int().optional().catch(undefined),
  max_position_embeddings: z.int().nullish(),
  pad_token_id: z.int().nullish(),
  id2label: z.record(z.string(), z.coerce.string()).nullish(),
  problem_type: z.string().nullish(),
  sbert_ce_default_activation_function: activation,
  sentence_transformers: z.object({ activation_fn: activation }).nullish(),
});

export type ModelConfig = z.output<typeof modelConfig>;

/** What transformers keeps in `config.json`. */
export function modelConfigIn(folder: string): ModelConfig {
  return readFolderJson(folder, 'config.json', modelConfig) ?? {};
}

export function labelsOf({ id2label }: ModelConfig): string[] | undefined {
  return id2label ? Object.assign([], id2label) : undefined;
}

/** As transformers' pipelines choose it. */
export function usualActivation(config: ModelConfig): Activation {
  if (config.problem_type === 'regression') return 'none';
  return config.problem_type === 'multi_label_classification' || labelsOf(config)?.length === 1 ? 'sigmoid' : 'softmax';
}
