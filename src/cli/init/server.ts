import type { Finding } from '../../protocols/recognition.js';

/** What is behind a URL. */
export interface Server extends Finding {
  /** The backend's keys of these names. */
  readonly type: string;
  readonly url: string;
}

export function inTurn<Type extends { readonly recognition: { readonly turn: number } }>(
  types: readonly Type[],
): Type[] {
  return types.toSorted((a, b) => a.recognition.turn - b.recognition.turn);
}
