import { messageOf } from '../core/errors.js';

/** A server's words as one line that cannot move a terminal's cursor or end a YAML comment. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}\ufeff\ufffe\uffff]/gu, (character) => {
    return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  });
}

export function printFailure(error: unknown): void {
  console.error(messageOf(error).split('\n').map(printable).join('\n'));
}
