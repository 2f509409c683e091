import { printable } from '../printable.js';
import type { Gain } from './gain.js';
import type { ModelReport } from './model.js';

const SIGNATURE_TEXT = {
  right: 'right',
  wrong: 'WRONG',
  unconfirmed: 'unconfirmed: no call succeeded',
  none: 'none declared',
} as const;

/** One model's findings, as a heading and a few labelled lines. */
export function formatModel(report: ModelReport): string {
  const { model, backend, reachable, error, signature, gain, suggestions } = report;
  const lines: [string, string][] = [['reachable', reachable ? 'yes' : `NO: ${error}`]];
  if (reachable) {
    lines.push(['signature', [SIGNATURE_TEXT[signature.status], ...signature.problems].join(': ')]);
    lines.push(['batching', formatVerdict(report.batching)]);
  }
  if (gain) lines.push(['gain', formatGain(gain)]);
  for (const suggestion of suggestions) {
    for (const [at, line] of suggestion.split('\n').entries()) lines.push([at === 0 ? 'to do' : '', line]);
  }
  const heading = `${model} (${backend === undefined ? 'pipeline' : `backend ${backend}`}, batching ${report.batching.enabled ? 'on' : 'off'})`;
  return [heading, ...lines.map(([label, text]) => `  ${label.padEnd(10)} ${text}`)].map(printable).join('\n');
}

export function formatSummary(reports: readonly ModelReport[]): string {
  const outcomes = reports.map(({ reachable, batching }) => (reachable ? batching.verdict : 'unreachable'));
  const counts = [...new Set(outcomes)].map((kind) => `${outcomes.filter((other) => other === kind).length} ${kind}`);
  const failed = reports.filter(({ ok }) => !ok).map(({ model }) => printable(model));
  const total = `${reports.length} ${reports.length === 1 ? 'model' : 'models'}: ${counts.join(', ')}.`;
  return failed.length > 0 ? `${total} Failed: ${failed.join(', ')}.` : total;
}

function formatVerdict({ verdict, reason, largestDifference }: ModelReport['batching']): string {
  const difference = largestDifference === undefined ? '' : ` (largest difference ${rounded(largestDifference)})`;
  return `${verdict === 'unsafe' ? 'UNSAFE' : verdict}: ${reason}${difference}`;
}

function formatGain({ ratio, rows, aloneMs, togetherMs }: Gain): string {
  return `${rounded(ratio)}x: ${rows} rows took ${rounded(aloneMs)} ms as single calls, ${rounded(togetherMs)} ms as one`;
}

function rounded(value: number): string {
  return value > 0 && value < 0.001 ? value.toExponential(1) : String(Number(value.toPrecision(2)));
}
