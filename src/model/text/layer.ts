import { mapLimited } from '../../core/concurrency.js';
import { badReply, badRequest, GatewayError, quote, quoteAll } from '../../core/errors.js';
import type { InferRequest } from '../../core/inference.js';
import { commonRows, concatRows, sliceAlong, sliceRows } from '../../core/rows.js';
import { activated, normalized } from '../../core/scores.js';
import type { BoundLayer, Context } from '../../core/service.js';
import { needing } from '../../core/service.js';
import type { OutputSpec, Selector } from '../../core/signature.js';
import type { Tensor } from '../../core/tensor.js';
import { byteSize } from '../../core/tensor.js';
import type { TextOptions } from '../../protocols/shared/text/options.js';
import { optionsIn } from '../../protocols/shared/text/options.js';
import { textsOf } from '../../protocols/shared/text/requests.js';
import { MAX_TEXTS } from '../../protocols/shared/text/signatures.js';
import type { TextRecipe } from '../folder/text.js';
import { likeLengths } from './packing.js';
import { requestOf } from './rows.js';
import type { Tokenizer, Tokens } from './tokenizer.js';

/** How many texts are tokenized, and then sorted, at a time. */
const CHUNK = 512;
/** The calls of a model without batching, which has no controller to find their size. */
const PLAIN_CALL = { tokens: 1024, spare: 32 };
const PLAIN_CALLS_AT_ONCE = 4;

export interface TextLayerOptions {
  readonly recipe: TextRecipe;
  readonly tokenizer: Tokenizer;
  /** Set where a batcher below takes each row by itself. */
  readonly maxTokens: number | undefined;
  /** The most rows that the backend takes. */
  maxRows(selector: Selector): Promise<number | undefined>;
}

/** Turns texts into rows of tokens, and the rows' results into the answer. Callers' options apply here, so all can share calls. */
export function textLayer({ recipe, tokenizer, maxTokens, maxRows: limitFor }: TextLayerOptions): BoundLayer {
  return needing('values', (next) => async (request, context) => {
    const options = optionsIn(request.parameters);
    const maxRows = await limitFor(request);
    const results: Tensor[] = [];
    let tokens = 0;
    let version: string | undefined;

    for await (const rows of rowsOfText(request, recipe, tokenizer, context)) {
      const first = results.length;
      const lengthAt = (at: number) => rows[at]!.ids.length;
      const order = [...rows.keys()].sort((a, b) => lengthAt(b) - lengthAt(a));
      const length = order.reduce((sum, at) => sum + lengthAt(at), 0);
      const calls = maxTokens ? order.map((at) => [at]) : plainCalls(order, lengthAt, maxRows);
      // A long list has only so many rows in the queue, so that a short request never waits for all of it.
      const width = maxTokens ? Math.ceil((maxTokens * rows.length) / length) + 1 : PLAIN_CALLS_AT_ONCE;
      results.length += rows.length;
      tokens += length;
      await mapLimited(calls, width, async (call) => {
        const answer = await next(
          requestOf(
            call.map((at) => rows[at]!),
            request,
            maxRows,
          ),
          context,
        );
        const result = answer.outputs[0]!;
        context.memory.take(2 * byteSize(result));
        version = answer.version;
        for (const [row, at] of call.entries()) results[first + at] = sliceRows(result, row, row + 1);
      });
    }
    return { version, tokens, outputs: [finish(results, request.signature.outputs[0]!, recipe, options)] };
  });
}

/** For a backend that tokenizes for itself, and so can only count a whole call. */
export function countTokens(recipe: TextRecipe, tokenizer: Tokenizer): BoundLayer {
  return needing('values', (next) => async (request, context) => {
    const response = await next(request, context);
    let tokens = 0;
    for await (const rows of rowsOfText(request, recipe, tokenizer, context, true)) {
      for (const { ids } of rows) tokens += ids.length;
    }
    return { ...response, tokens };
  });
}

async function* rowsOfText(
  { inputs, parameters }: InferRequest,
  recipe: TextRecipe,
  tokenizer: Tokenizer,
  { cancellation }: Context,
  onlyCounts = false,
): AsyncGenerator<Tokens[]> {
  const count = commonRows(inputs);
  if (count === undefined) throw badRequest('"query" and "text" must have the same number of rows; repeat the query');
  if (count > MAX_TEXTS)
    throw new GatewayError('too_large', `there are ${count} texts; send at most ${MAX_TEXTS} at a time`);
  const { truncate = recipe.truncate, truncation_direction: side = recipe.side, ...options } = optionsIn(parameters);
  const prompt = options.prompt_name === undefined ? recipe.prompt : recipe.prompts.get(options.prompt_name);
  if (prompt === undefined) {
    const known = recipe.prompts.size > 0 ? quoteAll([...recipe.prompts.keys()]) : 'none';
    throw badRequest(`the model has no prompt ${quote(options.prompt_name!)}; it has ${known}`);
  }
  const reading = {
    truncate: truncate || onlyCounts,
    side,
    prompt,
    maxTextTokens: options.max_text_tokens ?? Infinity,
  };
  const [texts, queries] = inputs.toReversed().map(textsOf);
  for (let start = 0; start < count; start += CHUNK) {
    if (cancellation.reason) throw cancellation.reason;
    yield await tokenizer.read(
      texts!.slice(start, start + CHUNK),
      queries?.slice(start, start + CHUNK),
      reading,
      start,
    );
  }
}

function plainCalls(order: readonly number[], lengthAt: (at: number) => number, rows = Infinity): number[][] {
  const calls: number[][] = [];
  for (let rest = order; rest.length > 0; rest = rest.filter((at) => !calls.at(-1)!.includes(at))) {
    calls.push(likeLengths(rest, lengthAt, { rows, ...PLAIN_CALL }));
  }
  return calls;
}

function finish(
  results: readonly Tensor[],
  { name, shape }: OutputSpec,
  recipe: TextRecipe,
  options: TextOptions,
): Tensor {
  if (results.length === 0) {
    return { name, datatype: 'FP32', shape: shape!.map((size) => Math.max(0, size)), data: new Float32Array() };
  }
  const all = { ...concatRows(results), name, parameters: undefined };
  const width = all.shape[1]!;
  if (recipe.task === 'embed') {
    const whole = (options.normalize ?? recipe.normalize) ? normalized(all) : all;
    return recipe.keptWidth! < width ? sliceAlong(whole, 1, 0, recipe.keptWidth!) : whole;
  }
  if (recipe.task === 'rerank' && width !== 1)
    throw badReply(`a reranker gives one logit for a pair, and it gives ${width}`);
  const scores = activated(all, options.activation ?? recipe.activation);
  return recipe.task === 'rerank' ? { ...scores, shape: [results.length] } : scores;
}
