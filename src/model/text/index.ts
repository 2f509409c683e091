import type { Environment } from '../../backends/environment.js';
import type { Upstream } from '../../backends/upstream.js';
import { ConfigError } from '../../config/problems.js';
import { messageOf } from '../../core/errors.js';
import type { Selector } from '../../core/signature.js';
import { textSignature } from '../../protocols/shared/text/signatures.js';
import { bind } from '../binding/layer.js';
import { mergeSignature, Signatures } from '../binding/signatures.js';
import type { Face } from '../face.js';
import type { TextRecipe } from '../folder/text.js';
import { encoder, wiringOf } from './encoder.js';
import { countTokens, textLayer } from './layer.js';
import { byTokens } from './packing.js';
import { publicSignature, textTraits } from './signature.js';
import { Tokenizer } from './tokenizer.js';

/** Puts a tokenizer before a backend and the pooling after it. */
export function textModel(recipe: TextRecipe, backend: Face, upstream: Upstream, { clock, log }: Environment): Face {
  const { name, settings, traits, signatures } = backend.binding;
  const tokenizer = atLoad(name, () => new Tokenizer(recipe), 'tokenizer.json cannot be read: ');
  if (traits.takesText) {
    atLoad(name, () => {
      const { from: _from, task: _task, truncate, ...rest } = settings.text || { truncate: true };
      const [key] = truncate ? Object.keys(rest) : ['truncate'];
      if (key) throw new Error(`its server prepares texts itself, so \`text.${key}\` cannot be honoured; remove it`);
    });
    return { ...backend, layer: countTokens({ ...recipe, prompt: '' }, tokenizer) };
  }

  const { batching } = settings;
  atLoad(name, () => {
    if (batching?.padding) throw new Error('a text model pads by itself; remove `batching.padding`');
    if (!upstream.signature) return;
    const { isPooled } = wiringOf(mergeSignature(settings, upstream.signature), recipe);
    if (recipe.task !== 'embed' || recipe.pooling || isPooled) return;
    const guess = `${recipe.usualPooling} pooling${recipe.normalize ? '' : ' without normalizing'}`;
    log.warn(
      { model: name },
      `the folder has no modules.json, so ${guess} is used, on up to ${recipe.maxTokens} tokens; \`text\` can say otherwise`,
    );
  });
  // The keys that describe tensors are about the backend's, and those that rank scores about the answer.
  const inner = { ...settings, topK: undefined, sigmoid: false, defaultOutputs: undefined };
  const outer = { ...settings, inputs: undefined, outputs: undefined, sendAs: undefined, batching: undefined };
  const describe = async (selector: Selector) => publicSignature(recipe, await signatures.get(selector));
  return {
    binding: {
      ...backend.binding,
      settings: outer,
      traits: textTraits(traits),
      signatures: new Signatures(outer, describe, clock, () => undefined),
    },
    known: upstream.signature ? publicSignature(recipe, backend.known) : textSignature(recipe.task),
    layer: textLayer({
      recipe,
      tokenizer,
      maxTokens: batching?.maxTokens,
      maxRows: async ({ version, label }) => (await signatures.get({ version, label })).maxRows,
    }),
    packing: batching && byTokens(batching.maxTokens),
    service: encoder(recipe, bind({ ...backend.binding, settings: inner }, [], backend.service), signatures),
  };
}

function atLoad<Result>(name: string, work: () => Result, prefix = ''): Result {
  try {
    return work();
  } catch (error) {
    throw new ConfigError([{ path: ['models', name], atKey: true, message: prefix + messageOf(error) }]);
  }
}
