import { closest, distance } from 'fastest-levenshtein';
import type { Path } from './paths.js';

export interface Problem {
  readonly path: Path;
  readonly message: string;
  /** The key at the end of the path is what is wrong, not its value. */
  readonly atKey?: boolean;
  /** `file:line:column`, where the config came from a file. */
  readonly position?: string;
}

/** Everything that is wrong with a config, one problem per line. */
export class ConfigError extends Error {
  override readonly name = 'ConfigError';

  constructor(readonly problems: readonly Problem[]) {
    super(problems.map(format).join('\n'));
  }
}

function format({ path, message, position }: Problem): string {
  const dotted = path.map((step) => (typeof step === 'number' ? `[${step}]` : `.${step}`)).join('');
  return [position, path.length > 0 ? `${dotted.slice(1)}:` : undefined, message].filter(Boolean).join(' ');
}

/** The end of a message about a word that is not among `known`. */
export function suggest(word: string, known: readonly string[]): string {
  if (known.length === 0) return '';
  const plain = (text: string) => text.toLowerCase().replace(/[-_ ]/g, '');
  const best = closest(plain(word), known.map(plain));
  const isNear = distance(plain(word), best) <= Math.max(2, best.length / 3);
  if (isNear) return `; did you mean ${JSON.stringify(known.find((text) => plain(text) === best))}?`;
  return `; expected one of ${known.join(', ')}`;
}
