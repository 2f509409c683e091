import { cast } from '../../core/cast.js';
import { isFloat } from '../../core/datatype.js';
import { badReply, GatewayError, quote, quoteAll, readingReply } from '../../core/errors.js';
import type { UnboundRequest } from '../../core/inference.js';
import { ownRequest } from '../../core/inference.js';
import { Account } from '../../core/memory/budget.js';
import type { Service } from '../../core/service.js';
import type { InputSpec, OutputSpec, Signature } from '../../core/signature.js';
import type { Tensor } from '../../core/tensor.js';
import { formatShape } from '../../core/tensor.js';
import type { Signatures } from '../binding/signatures.js';
import type { TextRecipe } from '../folder/text.js';
import { pool, project } from './pooling.js';
import { tokensIn } from './rows.js';
import type { Tokens } from './tokenizer.js';

type Fill = (row: Tokens, at: number, padId: number) => number;

/** What an encoder may take, by name. */
const FEEDS: Readonly<Record<string, Fill>> = {
  input_ids: ({ ids }, at, padId) => ids[at] ?? padId,
  attention_mask: ({ ids }, at) => Number(at < ids.length),
  token_type_ids: ({ types }, at) => types[at] ?? 0,
  position_ids: (_, at) => at,
};

const TOKEN_OUTPUTS = ['last_hidden_state', 'token_embeddings'];

/** How one graph is fed and read. */
export interface Wiring {
  readonly inputs: readonly string[];
  readonly output: OutputSpec | undefined;
  /** The graph pools, and has any further modules within it. */
  readonly isPooled: boolean;
}

/** Throws where the backend's signature shows that it is no encoder for this task. */
export function wiringOf({ inputs, outputs }: Signature, recipe: TextRecipe): Wiring {
  const unfit = (problem: string) => new GatewayError('not_implemented', `the backend is unfit for text: ${problem}`);
  const names = inputs.length === 0 ? recipe.inputNames : inputs.filter(isFed).map(({ name }) => name);
  const odd = names.find((name) => !Object.hasOwn(FEEDS, name));
  if (odd !== undefined) {
    throw unfit(
      `it takes ${quote(odd)}, which is none of ${quoteAll(Object.keys(FEEDS))}; rename it under \`inputs\`, with \`from\``,
    );
  }
  if (!names.includes('attention_mask')) throw unfit('it takes no attention_mask, so padding would change its answers');

  const named = (wanted: readonly string[]) => outputs.find(({ name }) => wanted.includes(name));
  const [tokens, sentence] = [named(TOKEN_OUTPUTS), named(['sentence_embedding'])];
  const usual =
    recipe.task !== 'embed' ? named(['logits']) : recipe.pooling ? (tokens ?? sentence) : (sentence ?? tokens);
  const output = usual ?? outputs.find(({ datatype }) => !datatype || isFloat(datatype));
  const rank = output?.shape?.length;
  if (recipe.task === 'embed' ? output?.name === 'logits' : (rank ?? 2) > 2) {
    const kind = recipe.task === 'embed' ? 'feature-extraction' : 'text-classification';
    throw unfit(
      `its output ${quote(output!.name)} is not that of a model to ${recipe.task}; export it with --task ${kind}`,
    );
  }
  return { inputs: names, output, isPooled: output !== undefined && output === sentence };
}

function isFed(spec: InputSpec): boolean {
  return Object.hasOwn(FEEDS, spec.name) || !(spec.optional || spec.default !== undefined);
}

/** Pads rows of tokens to their longest, has the backend encode them, and gives a vector or the logits for each. */
export function encoder(recipe: TextRecipe, backend: Service<UnboundRequest>, signatures: Signatures): Service {
  return async (request, context) => {
    const rows = tokensIn(request);
    const { version, label } = request;
    const signature = await signatures.get({ version, label });
    const { inputs: names, output, isPooled } = wiringOf(signature, recipe);
    const shape = [rows.length, Math.max(...rows.map(({ ids }) => ids.length))];
    const inputs = names.map((name) => feed(name, rows, shape, recipe.padId));
    const outputs = output?.name && signature.outputs.length > 1 ? [{ name: output.name }] : undefined;
    // A vector per token is far more than the caller keeps, so it is paid for only until it has been pooled.
    const memory = new Account(context.memory.budget);
    try {
      const answer = await backend(ownRequest({ inputs, outputs }, { version, label }), { ...context, memory });
      const given =
        answer.outputs.find(({ name }) => name === output?.name) ??
        answer.outputs.find(({ name }) => TOKEN_OUTPUTS.includes(name)) ??
        answer.outputs[0];
      return {
        version: answer.version,
        outputs: [{ ...(await resultOf(given, rows, shape, isPooled)), name: 'result' }],
      };
    } finally {
      memory.close();
    }
  };

  async function resultOf(
    given: Tensor | undefined,
    rows: readonly Tokens[],
    padded: readonly number[],
    isPooled: boolean,
  ): Promise<Tensor> {
    const rank = given?.shape.length ?? 0;
    const fits = rank === 3 ? recipe.task === 'embed' && given!.shape[1] === padded[1] : rank === 1 || rank === 2;
    if (!given || !fits || given.shape[0] !== rows.length || given.datatype === 'BYTES') {
      throw badReply(
        `for tokens of shape ${formatShape(padded)} it gives ${given ? `${given.datatype} ${formatShape(given.shape)}` : 'no output'}`,
      );
    }
    const floats = readingReply(() => cast(given, 'FP32'));
    let result =
      rank === 3
        ? pool(floats, rows, recipe.pooling ?? [recipe.usualPooling])
        : { ...floats, shape: [rows.length, floats.data.length / rows.length] };
    if (recipe.task === 'embed' && !isPooled) for (const dense of recipe.dense) result = await project(result, dense);
    return result;
  }
}

function feed(name: string, rows: readonly Tokens[], shape: readonly number[], padId: number): Tensor {
  const [fill, length] = [FEEDS[name]!, shape[1]!];
  const data = new BigInt64Array(rows.length * length);
  // No value is negative, so only the low half of each needs writing.
  const halves = new Int32Array(data.buffer);
  for (const [row, tokens] of rows.entries()) {
    for (let at = 0; at < length; at++) halves[2 * (row * length + at)] = fill(tokens, at, padId);
  }
  return { name, datatype: 'INT64', shape, data };
}
