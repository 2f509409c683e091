/** The character before a number's fraction. The other of the two may group its thousands. */
export type DecimalMark = '.' | ',';

const PLAIN = /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?$/;
const INFINITY = /^([+-]?)inf(?:inity)?$/i;
const MISSING = /^(?:\s*|na|n\/a|#n\/a|<na>|-?nan|null|none)$/i;
const BOOLEAN = /^(?:true|false)$/i;

function spelling(mark: string, group: string): RegExp {
  const whole = `[1-9]\\d{0,2}(?:[${group}'’ \\u00a0\\u202f]\\d{3}){1,8}|\\d*`;
  return new RegExp(`^([+\\-−]?)(?=[${mark}]?\\d)(${whole})(?:[${mark}](\\d*))?([eE][+-]?\\d+)?$`);
}

const SPELLINGS = { '.': spelling('.', ','), ',': spelling(',', '.') };

/** The cell as a JSON number token, digit for digit; undefined if it is no number under this mark. */
export function tokenOf(cell: string, mark: DecimalMark): string | undefined {
  if (mark === '.' && PLAIN.test(cell)) return cell;
  // A spreadsheet's marks on a number that is saved as text.
  const unmarked = /^(?:'(.+)|="(.+)")$/.exec(cell);
  if (unmarked) return tokenOf((unmarked[1] ?? unmarked[2]!).replace(/^['=]/, '?'), mark);
  const match = SPELLINGS[mark].exec(cell);
  if (!match) return INFINITY.test(cell) ? `${cell[0] === '-' ? '-' : ''}Infinity` : undefined;
  const [, sign, whole, fraction, exponent = ''] = match;
  const digits = whole!.replace(/\D/g, '').replace(/^0+/, '') || '0';
  return `${sign && sign !== '+' ? '-' : ''}${digits}${fraction === undefined ? '' : `.${fraction || '0'}`}${exponent}`;
}

export function isNumeric(cell: string): boolean {
  return tokenOf(cell.trim(), '.') !== undefined || SPELLINGS[','].test(cell.trim());
}

/** Whether a cell would stand for a missing value among numbers. */
export function isMissing(cell: string): boolean {
  return MISSING.test(cell);
}

export function isBoolean(cell: string): boolean {
  return BOOLEAN.test(cell);
}

/** The marks that these cells prove: `1,5` proves a comma, while `1,500` and `15` prove nothing. */
export function provenMarks(cells: readonly string[]): Set<DecimalMark> {
  const marks = new Set<DecimalMark>();
  for (const cell of cells) {
    if (!cell.includes(',') && (marks.has('.') || !cell.includes('.'))) continue;
    const bare = cell.trim().replace(/^'/, '');
    const point = SPELLINGS['.'].test(bare);
    if (point !== SPELLINGS[','].test(bare)) marks.add(point ? '.' : ',');
  }
  return marks;
}

/** Whether dots in these cells look like a spreadsheet's grouping: a program that writes `1.234` writes `15.0` too. */
export function hasWholeNumber(cells: readonly string[]): boolean {
  return cells.some((cell) => /^\s*-?\d+\s*$/.test(cell));
}

/** The few of a column's cells that show all that it does about its marks. */
export function witnessesOf(cells: readonly string[]): string[] {
  const proving = (mark: DecimalMark) => cells.find((cell) => provenMarks([cell]).has(mark));
  return [proving('.'), proving(','), cells.find((cell) => hasWholeNumber([cell]))].filter(
    (cell) => cell !== undefined,
  );
}
