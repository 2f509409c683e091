import { z } from 'zod';
import { dig } from '../../../codecs/json/fields.js';
import type { ErrorCode, GatewayError } from '../../../core/errors.js';
import type { Json } from '../../../core/json.js';
import { JsonNumber } from '../../../core/json.js';
import type { HttpReply } from '../../../core/message.js';
import type { Backend } from '../../http.js';
import type { Probe } from '../../recognition.js';
import { failureOf } from '../http/failure.js';

const modelList = z.object({
  object: z.literal('list'),
  data: z
    .array(z.object({ id: z.string(), owned_by: z.string().optional(), capabilities: z.array(z.string()).optional() }))
    .nullable(),
});

/** What a server with OpenAI's list of models says that it has. */
export interface Listing {
  readonly product: string;
  /** The part of the path before `/models`. */
  readonly prefix: string;
  /** Only Infinity says what each is for. */
  readonly rerankers: string[];
  readonly others: string[];
}

export async function listingOf(probe: Probe): Promise<Listing | undefined> {
  for (const prefix of ['/v1', '']) {
    const list = (await probe.get(`${prefix}/models`)).as(modelList);
    if (!list) continue;
    const models = list.data ?? [];
    const owner = models[0]?.owned_by ?? '';
    const product = { infinity: 'Infinity', vllm: 'vLLM', llamacpp: 'llama.cpp', library: 'Ollama' }[owner];
    const idsOf = (reranks: boolean) =>
      models.filter(({ capabilities = [] }) => capabilities.includes('rerank') === reranks).map(({ id }) => id);
    return { product: product ?? 'OpenAI-compatible', prefix, rerankers: idsOf(true), others: idsOf(false) };
  }
  return undefined;
}

/** Where such servers put the text of an error. */
export function textFailure(reply: HttpReply, code?: ErrorCode): GatewayError {
  return failureOf(reply, [['error', 'message'], ['error'], ['message'], ['detail']], code);
}

/** These protocols have no route for health, so any answer will do that is not a failure of the server. */
export function answersAt(path: string): Backend['healthy'] {
  return async (get) => (await get(path)).status < 500;
}

export function usageIn(json: Json | undefined): number | undefined {
  const count = dig(json, 'usage', 'prompt_tokens') ?? dig(json, 'usage', 'total_tokens');
  return count instanceof JsonNumber ? count.value : undefined;
}
