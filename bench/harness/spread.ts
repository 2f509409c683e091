import type { Row } from './comparison.js';

export function quantile(values: readonly number[], share: number): number {
  const sorted = values.toSorted((a, b) => a - b);
  const at = share * (sorted.length - 1);
  const below = sorted[Math.floor(at)]!;
  return below + (sorted[Math.ceil(at)]! - below) * (at % 1);
}

export const median = (values: readonly number[]): number => quantile(values, 0.5);

/** Round by round, so that a slow spell of the machine weighs on both sides alike. */
export const ratios = (above: readonly number[], below: readonly number[]): number[] =>
  above.map((value, round) => value / below[round]!);

export const figure = (value: number): string => value.toLocaleString('en-US', { maximumSignificantDigits: 3 });

/** The median, then the lowest and the highest in brackets. */
export function spread(values: readonly number[], unit: string): string {
  const middle = `${figure(median(values))}${unit === 'x' ? '' : ' '}${unit}`;
  return `${middle} (${figure(Math.min(...values))} to ${figure(Math.max(...values))})`;
}

export function atLeast(what: string, values: readonly number[], least: number, unit: string): Row {
  const target = `at least ${least}${unit === 'x' ? '' : ' '}${unit}`;
  return { what, measured: spread(values, unit), target, met: median(values) >= least };
}

export function atMost(what: string, values: readonly number[], most: number, unit: string): Row {
  const target = `at most ${most}${unit === 'x' ? '' : ' '}${unit}`;
  return { what, measured: spread(values, unit), target, met: median(values) <= most };
}
