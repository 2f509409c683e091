import { randomFillSync } from 'node:crypto';

const AT_ONCE = 128;
const LENGTH = 36;
/** Where the two digits of each of a UUID's 16 bytes go. */
const PLACES = [0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34];
const DIGITS = Buffer.from('0123456789abcdef');

const random = Buffer.alloc(16 * AT_ONCE);
const letters = Buffer.alloc(LENGTH * AT_ONCE, '-');
let text = '';
let at = 0;

/** A random UUID. Node's own are made of twenty strings, and joining those for a header is 2% of a small request's cost. */
export function newRequestId(): string {
  if (at === text.length) refill();
  at += LENGTH;
  return text.slice(at - LENGTH, at);
}

function refill(): void {
  randomFillSync(random);
  for (let index = 0; index < random.length; index++) {
    const place = index & 15;
    const byte =
      place === 6 ? (random[index]! & 15) | 0x40 : place === 8 ? (random[index]! & 63) | 0x80 : random[index]!;
    const to = LENGTH * (index >> 4) + PLACES[place]!;
    letters[to] = DIGITS[byte >> 4]!;
    letters[to + 1] = DIGITS[byte & 15]!;
  }
  text = letters.toString('latin1');
  at = 0;
}
