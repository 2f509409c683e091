import type { Place, Summary } from '../../model/comparison/report.js';
import { counted } from '../files/progress.js';
import { printable } from '../printable.js';

// A comparison as words and tables, for the terminal and for the page.

export interface Section {
  readonly title: string;
  readonly head: readonly string[];
  readonly rows: readonly (readonly string[])[];
}

const SHOWN = 20;

export function figure(value: number): string {
  return value > 0 && value < 0.001 ? value.toExponential(1) : String(Number(value.toPrecision(3)));
}

export function headlineOf({ rows, agree, disagree, errors, tolerance }: Summary): string {
  const whole = (count: number) => count.toLocaleString('en');
  return `${counted(rows, 'row')}: ${whole(agree)} agree within ${tolerance}, ${whole(disagree)} disagree, ${whole(errors)} with errors`;
}

export function titleOf({ names: [a, b] }: Summary['outputs'][number]): string {
  return a === b ? a : `${a} / ${b}`;
}

export function sectionsOf({ models, outputs, unpaired, worst, causes, latency }: Summary): Section[] {
  const placeOf = ({ row, id }: Place) => (id === undefined ? `${row}` : `${row} (${id})`);
  const sections: Section[] = [
    {
      title: 'Outputs',
      head: ['output', 'agree', 'disagree', 'largest', 'median', 'p99', ''],
      rows: [
        ...outputs.map((output) => {
          const { agree, disagree, largest, median, p99, decades, flaw = '' } = output;
          // Text, NaN and infinity differ by no number.
          const isMeasured = decades.length > 0 && (largest > 0 || disagree === 0);
          return [
            titleOf(output),
            `${agree}`,
            `${disagree}`,
            ...[largest, median, p99].map((gap) => (isMeasured ? figure(gap) : '')),
            flaw,
          ];
        }),
        ...unpaired.map((name) => [name, '', '', '', '', '', 'only one model gives it']),
      ],
    },
    ...outputs.map((output) => ({
      title: `Changed labels of ${titleOf(output)}`,
      head: [...models, 'rows'],
      rows: output.changes.slice(0, SHOWN).map(({ from, to, rows }) => [from, to, `${rows}`]),
    })),
    {
      title: 'Worst rows',
      head: ['row', 'output', 'difference', ...models],
      rows: worst.map((row) => [
        placeOf(row),
        row.output,
        row.difference === null ? '' : figure(row.difference),
        ...(row.values ?? []),
      ]),
    },
    {
      title: 'Errors',
      head: ['model', 'status', 'rows', 'first', 'cause'],
      rows: causes
        .slice(0, SHOWN)
        .map(({ model, status, rows, first, message }) => [model, `${status}`, `${rows}`, placeOf(first), message]),
    },
    {
      title: 'Latency',
      head: ['model', 'calls', 'p50 ms', 'p99 ms'],
      rows: latency.map(({ model, calls, p50Ms, p99Ms }) => [model, `${calls}`, figure(p50Ms), figure(p99Ms)]),
    },
  ];
  return sections.filter(({ rows }) => rows.length > 0);
}

export function textOfSummary(summary: Summary): string {
  const tables = sectionsOf(summary).map(({ title, head, rows }) => {
    const lines = [head, ...rows].map((cells) => cells.map(printable));
    const widths = head.map((_, at) => Math.max(...lines.map((cells) => cells[at]?.length ?? 0)));
    return [
      printable(title),
      ...lines.map((cells) => `  ${cells.map((cell, at) => cell.padEnd(widths[at]!)).join('  ')}`.trimEnd()),
    ].join('\n');
  });
  return [headlineOf(summary), ...tables].join('\n\n');
}
