import { createRequire } from 'node:module';
import type * as Native from 'tokenizers';
import { lazily } from '../../core/concurrency.js';
import { badRequest, GatewayError } from '../../core/errors.js';
import type { TextRecipe } from '../folder/text.js';

/** Of a long text, only this many characters per token that can be kept are read at first. */
const CHARACTERS_PER_TOKEN = 16;
/** A cut through a word changes the tokens near it, so the cut has to lie this far past the last one kept. */
const SPARE_TOKENS = 128;
const MAX_CHARACTERS = 2 ** 20;

/** A row as its encoder takes it. */
export interface Tokens {
  readonly ids: Int32Array;
  readonly types: Int32Array;
  /** How many at its start are left out of the pooling. */
  readonly skipped: number;
}

/** A place in a row: a special token, or the first or the second text. */
type Slot = { readonly type: number } & ({ readonly id: number } | { readonly text: number });

export interface Reading {
  readonly truncate: boolean;
  readonly side: 'left' | 'right';
  readonly prompt: string;
  readonly maxTextTokens: number;
}

/**
 * Hugging Face's own tokenizer splits the texts, on its own threads. Truncation and special tokens are applied here,
 * since the library has one truncation for all callers and cannot encode a list of pairs.
 */
export class Tokenizer {
  readonly #native: Native.Tokenizer;
  readonly #template = lazily(() => this.#learnTemplate());

  constructor(private readonly recipe: TextRecipe) {
    // Not import(), since a model is assembled in one step.
    const { Tokenizer: Library } = createRequire(import.meta.url)('tokenizers') as typeof Native;
    this.#native = Library.fromString(new TextDecoder().decode(recipe.tokenizer));
    this.#native.disableTruncation();
    this.#native.disablePadding();
  }

  /** `queries` has one for each text, if the model takes pairs. `first` is the number of the first row, for errors. */
  async read(
    texts: readonly string[],
    queries: readonly string[] | undefined,
    reading: Reading,
    first = 0,
  ): Promise<Tokens[]> {
    const { prompt, truncate, side, maxTextTokens } = reading;
    const template = await this.#template();
    const { maxTokens, poolsPrompt } = this.recipe;
    const specials = template.filter((slot) => 'id' in slot).length;
    const room = Math.max(0, maxTokens - specials);
    const prompted = (queries ?? texts).map((text) => prompt + text);
    const columns = await Promise.all(
      [prompted, ...(queries ? [texts] : [])].map((column) => this.#split(column, side)),
    );
    const skipped = poolsPrompt || !prompt ? 0 : (await this.#split([prompt], side))[0]!.length + specials - 1;
    const keep = (ids: readonly number[], count: number) =>
      side === 'left' ? ids.slice(Math.max(0, ids.length - count)) : ids.slice(0, count);

    return texts.map((_, row) => {
      const whole = columns.map((column, at) =>
        at === columns.length - 1 ? keep(column[row]!, maxTextTokens) : column[row]!,
      );
      const length = whole.reduce((sum, ids) => sum + ids.length, specials);
      if (length > maxTokens && !truncate) {
        const what = `"text"[${first + row}]${queries ? ', with its query,' : ''}`;
        const count = length > maxTokens + SPARE_TOKENS ? `over ${maxTokens + SPARE_TOKENS}` : length;
        throw badRequest(
          `${what} has ${count} tokens, and the model takes ${maxTokens}; shorten it, or set truncate to true`,
        );
      }
      const shares = sharesOf(
        whole.map((ids) => ids.length),
        room,
      );
      const parts = template.map((slot) => ('id' in slot ? [slot.id] : keep(whole[slot.text]!, shares[slot.text]!)));
      const ids = Int32Array.from(parts.flat());
      if (ids.length === 0) throw badRequest(`"text"[${first + row}] is empty, which this model cannot take`);
      const types = new Int32Array(ids.length);
      parts.reduce((start, part, at) => {
        types.fill(template[at]!.type, start, start + part.length);
        return start + part.length;
      }, 0);
      return { ids, types, skipped };
    });
  }

  /** The ids of each text; of a long one, at least as many as can be kept. */
  async #split(given: readonly string[], side: Reading['side']): Promise<number[][]> {
    const texts = this.recipe.trims ? given.map((text) => text.trim()) : given;
    const enough = this.recipe.maxTokens + SPARE_TOKENS;
    const done = new Map<string, number[]>();
    for (let limit = CHARACTERS_PER_TOKEN * enough, rest = [...new Set(texts)]; rest.length > 0; limit *= 4) {
      const pieces = rest.map((text) => (side === 'left' ? text.slice(-limit) : text.slice(0, limit)));
      const encodings = await this.#native.encodeBatch(
        pieces.map((piece) => (this.recipe.lowerCase ? piece.toLowerCase() : piece)),
        { addSpecialTokens: false },
      );
      for (const [at, text] of rest.entries()) {
        if (text.length <= limit || encodings[at]!.getLength() > enough) done.set(text, encodings[at]!.getIds());
      }
      rest = rest.filter((text) => !done.has(text));
      if (rest.length > 0 && limit >= MAX_CHARACTERS) {
        throw new GatewayError('too_large', `a text has hardly a token in its first ${limit} characters; shorten it`);
      }
    }
    return texts.map((text) => done.get(text)!);
  }

  /** Where the special tokens go, as the library shows it for a sample. */
  async #learnTemplate(): Promise<Slot[]> {
    const sample = await this.#native.encode('a', this.recipe.task === 'rerank' ? 'b' : null);
    const [ids, types, texts] = [sample.getIds(), sample.getTypeIds(), sample.getSequenceIds()];
    return ids.flatMap((id, at): Slot[] => {
      const [type, text] = [types[at]!, texts[at]];
      if (typeof text !== 'number') return [{ type, id }];
      return text === texts[at - 1] ? [] : [{ type, text }];
    });
  }
}

/** How many tokens each text keeps. A pair loses them from its longer side, and an odd one stays with that. */
function sharesOf([first, second]: readonly number[], room: number): number[] {
  if (second === undefined) return [room];
  const short = Math.min(first!, second, Math.floor(room / 2));
  return first! > second ? [room - short, short] : [short, room - short];
}
