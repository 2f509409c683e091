import { fill, h, svg } from './dom.js';
import { type Point, WINDOW_MS } from './traffic.js';

interface Series {
  readonly figure: keyof Point;
  readonly unit: string;
}

export interface Charts {
  readonly element: HTMLElement;
  draw(points: readonly Point[]): void;
}

const SIZE = 100;
/** A page that has only just opened spreads its few points over this much. */
const MIN_SPAN_MS = 10_000;
const FIGURES = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });

export function formatFigure(value: number | undefined): string {
  return Number.isFinite(value) ? FIGURES.format(value!) : '–';
}

export function trafficCharts(isBatched: boolean): Charts {
  const all = [
    chart('Requests', { figure: 'rate', unit: 'per second' }, { figure: 'failureRate', unit: 'fail per second' }),
    chart('Latency', { figure: 'medianMs', unit: 'ms median' }, { figure: 'tailMs', unit: 'ms p95' }),
    chart('Batch size', { figure: 'batchRows', unit: isBatched ? 'rows per call' : 'no batching here' }),
  ];
  return {
    element: h('section', { className: 'charts live', ariaLabel: 'Traffic' }, ...all.map(({ element }) => element)),
    draw(points) {
      for (const each of all) each.draw(points);
    },
  };
}

function chart(title: string, main: Series, other?: Series): Charts {
  const [value, aside, top, start] = [h('strong'), h('span', 'second'), h('small', 'ceiling'), h('small')];
  const [area, otherLine, line] = ['first area', 'second', 'first'].map((name) => svg('path', { class: name }));
  const plot = svg('svg', { viewBox: `0 0 ${SIZE} ${SIZE}`, preserveAspectRatio: 'none', 'aria-hidden': 'true' });
  plot.append(area!, otherLine!, line!);
  const element = h(
    'figure',
    'card chart',
    h('figcaption', 'row spread', h('h3', {}, title), aside),
    h('div', 'row spread', h('p', 'row', value, h('span', 'muted', main.unit)), top),
    plot,
    h('div', 'row spread', start, h('small', {}, 'now')),
  );

  function draw(points: readonly Point[]): void {
    // A second with no requests has no latency and no batch size, so the last that were measured stay up.
    const latest = points.findLast((point) => Number.isFinite(point[main.figure]));
    const now = points.at(-1)?.at ?? 0;
    const span = Math.min(WINDOW_MS, Math.max(MIN_SPAN_MS, now - (points[0]?.at ?? 0)));
    const valuesOf = (series?: Series) => points.map((point) => (series ? point[series.figure] : Number.NaN));
    const ceiling = roundUp(Math.max(1, ...[...valuesOf(main), ...valuesOf(other)].filter(Number.isFinite)));
    const xs = points.map(({ at }) => SIZE * (1 - (now - at) / span));
    const runsOf = (series?: Series) =>
      runs(
        xs,
        valuesOf(series).map((each) => SIZE * (1 - each / ceiling)),
      );
    const hasOther = valuesOf(other).some((each) => each > 0);

    area!.setAttribute('d', runsOf(main).map(areaPath).join(''));
    line!.setAttribute('d', runsOf(main).map(linePath).join(''));
    otherLine!.setAttribute('d', hasOther ? runsOf(other).map(linePath).join('') : '');
    fill(value, formatFigure(latest?.[main.figure]));
    fill(aside, other && hasOther && `${formatFigure(latest?.[other.figure])} ${other.unit}`);
    fill(top, formatFigure(ceiling));
    fill(start, `${Math.round(span / 1000)} s ago`);
  }
  return { element, draw };
}

type Run = (readonly [x: number, y: number])[];

/** The stretches of a line between its gaps. */
function runs(xs: readonly number[], ys: readonly number[]): Run[] {
  const found: Run[] = [[]];
  for (const [at, y] of ys.entries()) {
    if (Number.isFinite(y)) found.at(-1)!.push([xs[at]!, y]);
    else found.push([]);
  }
  return found.filter((run) => run.length > 0);
}

/** The closing `h0` makes a lone point a dot. */
function linePath(run: Run): string {
  return `M${run.join('L')}h0`;
}

function areaPath(run: Run): string {
  return `${linePath(run)}V${SIZE}H${run[0]![0]}Z`;
}

function roundUp(value: number): number {
  const unit = 10 ** Math.floor(Math.log10(value));
  return Math.ceil(value / unit) * unit;
}
