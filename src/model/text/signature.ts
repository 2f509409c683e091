import type { Traits } from '../../core/replica.js';
import type { Signature } from '../../core/signature.js';
import { TEXT_HINTS } from '../../protocols/shared/text/options.js';
import { textSignature } from '../../protocols/shared/text/signatures.js';
import type { TextRecipe } from '../folder/text.js';
import { wiringOf } from './encoder.js';

/** What a text model's callers see, given what its backend takes. */
export function publicSignature(recipe: TextRecipe, backend: Signature): Signature {
  const { task, labels, dense, pooling, hiddenSize = -1, keptWidth = Infinity } = recipe;
  const { output, isPooled } = wiringOf(backend, recipe);
  const last = output?.shape?.at(-1) ?? -1;
  const { versions } = backend;
  if (task !== 'embed') return { versions, ...textSignature(task, last > 0 ? last : labels?.length, labels) };
  const modes = output?.shape?.length === 2 ? 1 : (pooling?.length ?? 1);
  const width = isPooled ? last : (dense.at(-1)?.weight.shape[0] ?? modes * (last > 0 ? last : hiddenSize));
  return { versions, ...textSignature(task, width < 0 ? -1 : Math.min(width, keptWidth)) };
}

export function textTraits({ versions, signatures }: Traits): Traits {
  return { protocol: 'text', operations: ['predict'], parameters: true, hints: TEXT_HINTS, versions, signatures };
}
