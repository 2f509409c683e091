import { Random } from '../../support/simulation/random.js';

/** Seeded choices. */
export class Dice extends Random {
  below(count) {
    return Math.floor(this.uniform(0, count));
  }

  pick(items) {
    return items[this.below(items.length)];
  }

  chance(share) {
    return this.uniform() < share;
  }

  times(count, make) {
    return Array.from({ length: count }, (_, at) => make(at));
  }
}

const two = (number) => String(number).padStart(2, '0');
const text = (make) => (dice) => JSON.stringify(make(dice));
const oneOf =
  (...tokens) =>
  (dice) =>
    dice.pick(tokens);

/** Each makes the JSON text of one cell. */
export const CELLS = {
  integer: (dice) => String(dice.below(200) - 50),
  long: oneOf('3000000000', '1700000000000', '9007199254740993', '-9223372036854775808', '18446744073709551615', '0'),
  float: (dice) => dice.pick([dice.uniform(-9, 9).toFixed(3), '2.0', '1e3', '0.1', '-0.0', '1.2345678901234567']),
  number: (dice) => (dice.chance(0.5) ? CELLS.integer(dice) : CELLS.float(dice)),
  boolean: oneOf('true', 'false'),
  word: text((dice) =>
    dice.pick(['red', 'blue', 'Zoë 😀', 'a,b', 'say "hi"', ' padded ', 'x;y', 'A-12', 'two\nlines']),
  ),
  numeral: text((dice) =>
    dice.pick(['7', '007', '1.50', '3,7', '1e5', ' 4', '-0', '20240301', '', 'NA', 'null', 'True', 'nan']),
  ),
  isoDate: text(
    (dice) =>
      `2024-${two(1 + dice.below(12))}-${two(1 + dice.below(28))}${dice.pick(['', '', 'T10:30:00', ' 01:02:03.5', 'T10:30:00Z'])}`,
  ),
  localDate: text((dice) =>
    dice.pick([`${two(dice.pick([1, 3, 13, 28]))}/${two(dice.pick([1, 2, 13]))}/2024`, '3 Jan 2024', '01.02.03']),
  ),
  words: (dice) => `[${dice.times(dice.below(3), () => CELLS.word(dice))}]`,
  one: (dice) => `[${dice.pick([CELLS.word, CELLS.integer])(dice)}]`,
  pair: (dice) => `[${dice.times(2, () => CELLS.number(dice))}]`,
  nested: oneOf('[[1,2],[3,4]]', '[[1],[2,3]]', '[[]]', '[1,"a",null]', '[[1.5]]'),
  object: oneOf('{"k":1}', '{"k":[1,2],"j":null}', '{}', '{"b64":"aGk="}'),
  odd: oneOf('null', 'null', 'NaN', 'Infinity', '1e400', '1.7', '"x"', 'true'),
};

const USUAL = ['integer', 'float', 'number', 'word', 'integer', 'number'];

/** A column's maker of cells: mostly of one kind, now and then of any. */
export function column(dice, kinds = [...USUAL, ...Object.keys(CELLS)]) {
  const usual = CELLS[dice.pick(kinds)];
  const strays = dice.pick([0, 0, 0.05, 0.25]);
  return () => (dice.chance(strays) ? dice.pick([CELLS.odd, ...Object.values(CELLS)]) : usual)(dice);
}
