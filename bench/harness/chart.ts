import { figure } from './spread.js';

export interface Panel {
  readonly title: string;
  /** One value for each number of clients. */
  readonly direct: readonly number[];
  readonly gateway: readonly number[];
}

const PANEL_WIDTH = 380;
const HEIGHT = 290;
const PLOT = { left: 62, right: 322, top: 62, bottom: 242 };

/** The chart has a background of its own, since a page's theme need not be the system's. */
const STYLE = `
svg { --paper: #fff; --ink: #1f2328; --faint: #59636e; --grid: #dfe3e8; --direct: #bc4c00; --gateway: #0969da }
@media (prefers-color-scheme: dark) {
  svg { --paper: #0d1117; --ink: #e6edf3; --faint: #9198a1; --grid: #2a313c; --direct: #f0883e; --gateway: #58a6ff }
}
text { font: 12px system-ui, sans-serif; fill: var(--faint) }
.title { font-size: 13px; font-weight: 600; fill: var(--ink) }
.paper { fill: var(--paper) }
.grid { stroke: var(--grid) }
.direct { color: var(--direct); stroke-dasharray: 5 4 }
.gateway { color: var(--gateway) }
g path { fill: none; stroke: currentColor; stroke-width: 2 }
g circle, g text { fill: currentColor }
`;

function text(x: number, y: number, content: string, attributes = ''): string {
  return `<text x="${x}" y="${y}"${attributes && ` ${attributes}`}>${content}</text>`;
}

function panel({ title, ...lines }: Panel, clients: readonly number[], offset: number): string[] {
  const powers = [...lines.direct, ...lines.gateway].map(Math.log10);
  const [low, high] = [Math.floor(Math.min(...powers)), Math.ceil(Math.max(...powers))];
  const [left, right] = [offset + PLOT.left, offset + PLOT.right];
  const x = (at: number): number => Math.round(left + ((right - left) * at) / (clients.length - 1));
  const y = (value: number): number =>
    Math.round(PLOT.bottom - ((PLOT.bottom - PLOT.top) * (Math.log10(value) - low)) / (high - low));
  const decades = Array.from({ length: high - low + 1 }, (_, step) => 10 ** (low + step));
  return [
    text(offset + 16, PLOT.top - 16, title, 'class="title"'),
    ...decades.flatMap((value) => [
      `<path class="grid" d="M${left} ${y(value)}H${right}"/>`,
      text(left - 10, y(value) + 4, figure(value), 'text-anchor="end"'),
    ]),
    ...clients.map((count, at) => text(x(at), PLOT.bottom + 18, `${count}`, 'text-anchor="middle"')),
    text((left + right) / 2, PLOT.bottom + 36, 'clients', 'text-anchor="middle"'),
    ...Object.entries(lines).flatMap(([side, values]) => [
      `<g class="${side}">`,
      `<path d="M${values.map((value, at) => `${x(at)} ${y(value)}`).join('L')}"/>`,
      ...values.map((value, at) => `<circle cx="${x(at)}" cy="${y(value)}" r="3"/>`),
      text(right + 8, y(values.at(-1)!) + 4, figure(values.at(-1)!)),
      '</g>',
    ]),
  ];
}

/** Panels side by side, on logarithmic scales. */
export function drawChart(clients: readonly number[], panels: readonly Panel[]): string {
  const width = PANEL_WIDTH * panels.length;
  const key = (side: string, x: number, label: string): string =>
    `<g class="${side}"><path d="M${x} 16h24"/>${text(x + 30, 20, label)}</g>`;
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${width}" height="${HEIGHT}" viewBox="0 0 ${width} ${HEIGHT}" role="img">`,
    '<title>MLflow direct and through tensorgate, by the number of clients</title>',
    `<style>${STYLE}</style>`,
    `<rect class="paper" width="${width}" height="${HEIGHT}" rx="6"/>`,
    key('gateway', 16, 'through tensorgate'),
    key('direct', 186, 'MLflow direct'),
    ...panels.flatMap((one, at) => panel(one, clients, at * PANEL_WIDTH)),
    '</svg>\n',
  ].join('\n');
}
