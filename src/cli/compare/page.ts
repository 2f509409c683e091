import { basename } from 'node:path';
import { html, raw } from 'hono/html';
import type { Summary } from '../../model/comparison/report.js';
import { figure, headlineOf, sectionsOf, titleOf } from './sections.js';

const STYLE = `
  body { font: 15px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem; color-scheme: light dark; }
  table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
  th, td { text-align: left; padding: 0.2rem 1.2rem 0.2rem 0; border-bottom: 1px solid #8884; overflow-wrap: anywhere; }
  svg { max-width: 100%; font-size: 13px; fill: currentColor; }
  .good { fill: #2a9d68; } .bad { fill: #d1495b; } .plain { fill: #5b8bd1; }`;

type Bar = readonly [label: string, value: number, tone: 'good' | 'bad' | 'plain'];

const [LABEL_WIDTH, BAR_WIDTH, ROW_HEIGHT] = [190, 380, 24];

function chart(title: string, bars: readonly Bar[]) {
  const most = Math.max(...bars.map(([, value]) => value)) || 1;
  const rows = bars.map(([label, value, tone], at) => {
    const [y, width] = [at * ROW_HEIGHT, value > 0 ? Math.max(2, (BAR_WIDTH * value) / most) : 0];
    return html`<text x="${LABEL_WIDTH - 8}" y="${y + 16}" text-anchor="end">${label}</text>
      <rect class="${tone}" x="${LABEL_WIDTH}" y="${y + 3}" width="${width}" height="18"/>
      <text x="${LABEL_WIDTH + width + 6}" y="${y + 16}">${Number.isInteger(value) ? value : figure(value)}</text>`;
  });
  const [width, height] = [LABEL_WIDTH + BAR_WIDTH + 90, bars.length * ROW_HEIGHT];
  return html`<h3>${title}</h3><svg role="img" aria-label="${title}" width="${width}" viewBox="0 0 ${width} ${height}">${rows}</svg>`;
}

/** One file, with no script and nothing to fetch. */
export function pageOf(summary: Summary, input: string): string {
  const { models, agree, disagree, errors, outputs, latency } = summary;
  const title = `${models[0]} and ${models[1]} on ${basename(input)}`;
  const charts = [
    chart('Rows', [
      ['agree', agree, 'good'],
      ['disagree', disagree, 'bad'],
      ['errors', errors, 'plain'],
    ]),
    ...outputs
      .filter(({ decades }) => decades.length > 0)
      .map((output) =>
        chart(
          `Rows by their largest difference in ${titleOf(output)}`,
          output.decades.map(([from, count]) => [
            from === 0 ? 'none' : `${figure(from)} to ${figure(10 * from)}`,
            count,
            from === 0 ? 'good' : 'plain',
          ]),
        ),
      ),
    chart(
      'Median time of a call, ms',
      latency.map(({ model, p50Ms }) => [model, p50Ms, 'plain']),
    ),
  ];
  const tables = sectionsOf(summary).map(
    ({ title, head, rows }) => html`<h2>${title}</h2><table><tr>${head.map((cell) => html`<th>${cell}</th>`)}</tr>
      ${rows.map((cells) => html`<tr>${cells.map((cell) => html`<td>${cell}</td>`)}</tr>`)}</table>`,
  );
  return String(html`<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">
    <title>${title}</title><style>${raw(STYLE)}</style><h1>${title}</h1><p>${headlineOf(summary)}</p>${charts}${tables}</html>`);
}
