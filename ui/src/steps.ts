import type { ModelDetail, StepInfo } from '../wire.js';
import { formatFigure } from './charts.js';
import { type Child, card, h, svg } from './dom.js';
import { lastMinute } from './insights.js';
import type { Traffic } from './traffic.js';

const [WIDTH, HEIGHT, ACROSS, DOWN] = [230, 62, 16, 26];
const MAX_CHARACTERS = 36;

/** A pipeline from top to bottom, with each step below those that it reads. */
export function stepsCard({ name, route: { steps } }: ModelDetail, traffic: Traffic): Child {
  if (!steps) return undefined;
  const depths = new Map<string, number>();
  const depthOf = (step: StepInfo): number => {
    const earlier = () => steps.filter((other) => step.after.includes(other.name)).map(depthOf);
    return depths.get(step.name) ?? depths.set(step.name, Math.max(-1, ...earlier()) + 1).get(step.name)!;
  };
  const levels = Array.from({ length: Math.max(...steps.map(depthOf)) + 1 }, (_, depth) =>
    steps.filter((step) => depthOf(step) === depth),
  );
  // With room at the side, for an edge that passes a level.
  const width = Math.max(...levels.map(({ length }) => length)) * (WIDTH + ACROSS) + 2 * DOWN;
  const height = levels.length * (HEIGHT + DOWN) - DOWN + 2;
  const places = new Map(
    levels.flatMap((level, depth) =>
      level.map((step, at) => [
        step.name,
        { x: width / 2 + (at - (level.length - 1) / 2) * (WIDTH + ACROSS), y: 1 + depth * (HEIGHT + DOWN) },
      ]),
    ),
  );

  const edges = steps.flatMap((step) =>
    step.after.map((source) => {
      const [from, to] = [places.get(source)!, places.get(step.name)!];
      const side = WIDTH / 2;
      const d =
        to.y - from.y > HEIGHT + DOWN
          ? `M${from.x + side},${from.y + HEIGHT / 2}C${from.x + side + DOWN},${from.y + HEIGHT} ${to.x + side + DOWN},${to.y} ${to.x + side},${to.y + HEIGHT / 2}`
          : `M${from.x},${from.y + HEIGHT}C${from.x},${to.y} ${to.x},${from.y + HEIGHT} ${to.x},${to.y}`;
      return svg('path', { d });
    }),
  );
  const nodes = steps.map((step) => {
    const { x, y } = places.get(step.name)!;
    const { requests = 0, failures = 0, medianMs } = traffic.overall(name, `step ${step.name}`) ?? {};
    const figures = [
      `${requests.toLocaleString('en')} ${requests === 1 ? 'call' : 'calls'}`,
      requests > 0 && `${formatFigure(medianMs)} ms`,
      failures > 0 && `${failures} failed`,
    ];
    const line = (at: number, kind: string, text: string) =>
      svg(
        'text',
        { x, y: y + 18 + 17 * at, class: kind },
        text.length > MAX_CHARACTERS ? `${text.slice(0, MAX_CHARACTERS - 1)}…` : text,
      );
    return svg(
      'g',
      {},
      svg('rect', { x: x - WIDTH / 2, y, width: WIDTH, height: HEIGHT, rx: 8 }),
      line(0, 'name', step.name === step.model ? step.name : `${step.name}: ${step.model}`),
      line(1, 'muted', step.when ? `where ${step.when}` : 'all its rows'),
      line(2, 'figures', figures.filter(Boolean).join(', ')),
    );
  });
  return card(
    'Steps',
    h('div', 'scrolls', svg('svg', { class: 'graph', width, viewBox: `0 0 ${width} ${height}` }, ...edges, ...nodes)),
    lastMinute(),
  );
}
