import type { ModelDetail, ModelStatus } from '../wire.js';
import { formatFigure } from './charts.js';
import { type Child, card, h, table } from './dom.js';
import type { Traffic } from './traffic.js';

// The cards that show how a model is doing. Each is absent where a model has nothing of its kind.

/** The batcher's stand-in for any number. */
const MANY_WORKERS = 512;
const MAX_ROWS = 12;

const count = (value: number): string => value.toLocaleString('en');
const small = (value: number): string => (value > 0 && value < 0.001 ? value.toExponential(1) : formatFigure(value));

export function placesCard({ places }: ModelStatus): Child {
  const state = (fault: string | undefined) => h('span', fault ? 'bad' : '', fault ?? 'ready');
  return card(
    'Readiness',
    table(
      ['Where', 'State'],
      places.map(({ replica, fault }) => [replica, state(fault)]),
    ),
  );
}

export function sidesCard({ name, route: { split, fallback } }: ModelDetail, traffic: Traffic): Child {
  if (!split && !fallback) return undefined;
  const sides = new Set([
    ...(split?.map(({ model }) => model) ?? [name]),
    ...(fallback ? [fallback] : []),
    ...traffic.sidesOf(name).filter((side) => traffic.overall(name, `by ${side}`)?.requests),
  ]);
  const rows = [...sides].map((side) => {
    const { requests = 0, failures = 0, medianMs, tailMs } = traffic.overall(name, `by ${side}`) ?? {};
    return [side, count(requests), count(failures), formatFigure(medianMs), formatFigure(tailMs)];
  });
  return card('Who answered', table(['Model', 'Requests', 'Failed', 'Median ms', 'p95 ms'], rows), lastMinute());
}

/** A call that falls back succeeds for its caller, so nothing else shows that the model has failed it. */
export function troubleText({ name, route: { fallback } }: ModelDetail, traffic: Traffic): string {
  const { requests = 0, failures = 0 } = traffic.overall(name) ?? {};
  const passed = traffic.overall(name, 'fallback')?.requests ?? 0;
  const ofAll = (some: number) => `${some} of the last minute's ${requests} requests`;
  return [failures > 0 && `${ofAll(failures)} failed.`, passed > 0 && `${ofAll(passed)} fell back to ${fallback}.`]
    .filter(Boolean)
    .join(' ');
}

function oneWorker({ workers }: ModelStatus): Child {
  return workers > 1 && h('small', 'muted', `This is one of ${workers} workers, and not always the same one.`);
}

export function lastMinute(): HTMLElement {
  return h('small', 'muted', 'Over the last minute, or since this page was opened.');
}

export function batcherCard(
  { name, task, route }: ModelDetail,
  traffic: Traffic,
  status: ModelStatus | undefined,
): Child {
  if (route.batchRows === undefined || !status) return undefined;
  if (!status.batcher) return card('Batching', h('p', 'muted', 'The batcher has not timed a call yet.'));
  const { fixedMs, perRowMs, parallelism } = status.batcher;
  const workers =
    parallelism >= MANY_WORKERS
      ? 'any number of calls'
      : parallelism === 1
        ? 'one call'
        : `${formatFigure(parallelism)} calls`;
  const rows = traffic.overall(name)?.batchRows ?? Number.NaN;
  const gain = (rows * (fixedMs + perRowMs)) / (fixedMs + rows * perRowMs);
  return card(
    'Batching',
    h(
      'p',
      {},
      `A call takes about ${formatFigure(fixedMs)} ms, and ${small(perRowMs)} ms more for each ${task ? 'token' : 'row'}. The backend runs ${workers} at once.`,
    ),
    !task &&
      rows > 1 &&
      h(
        'p',
        {},
        `With ${formatFigure(rows)} rows a call, it does ${formatFigure(gain)} times the work of single rows in the same time.`,
      ),
    oneWorker(status),
  );
}

export function shadowCard(status: ModelStatus | undefined): Child {
  if (!status?.shadow) return undefined;
  const { models, agree, disagree, errors, outputs, worst, causes, latency } = status.shadow;
  const changes = outputs.flatMap((output) => output.changes).slice(0, MAX_ROWS);
  return card(
    `Shadow: ${models[1]}`,
    h(
      'p',
      disagree + errors > 0 ? 'bad' : '',
      `${count(agree)} rows agree, ${count(disagree)} disagree, and ${count(errors)} met an error.`,
    ),
    oneWorker(status),
    table(
      ['Output', 'Disagree', 'Largest', 'Median'],
      outputs.map((output) => [
        output.names[0],
        count(output.disagree),
        ...(output.flaw || (output.disagree > 0 && output.largest === 0)
          ? [output.flaw ?? 'not in numbers']
          : [small(output.largest), small(output.median)]),
      ]),
    ),
    table(
      [...models, 'Rows'],
      changes.map(({ from, to, rows }) => [from, to, count(rows)]),
    ),
    table(
      ['Request', 'Row', 'Difference'],
      worst
        .slice(0, 3)
        .map(({ id, row, difference }) => [id, `${row}`, difference === null ? 'not in numbers' : small(difference)]),
    ),
    table(
      ['Error', 'Rows'],
      causes.slice(0, MAX_ROWS).map((cause) => [`${cause.status} ${cause.message}`, count(cause.rows)]),
    ),
    agree + disagree > 0 &&
      table(
        ['Model', 'Median ms', 'p99 ms'],
        latency.map(({ model, p50Ms, p99Ms }) => [model, formatFigure(p50Ms), formatFigure(p99Ms)]),
      ),
  );
}

export function driftCard(status: ModelStatus | undefined): Child {
  const readings = status?.drift;
  if (!readings) return undefined;
  if (readings.length === 0) return card('Drift', h('p', 'muted', 'The detector has not judged a window of rows yet.'));
  const verdict = readings.find(({ output, feature }) => output === 'is_drift' && feature === '');
  const byFeature = readings.filter(({ feature }) => feature !== '');
  const outputs = [...new Set(byFeature.map(({ output }) => output))];
  const valueAt = (feature: string, output: string) =>
    byFeature.find((each) => each.feature === feature && each.output === output)?.value ?? Number.NaN;
  const features = [...new Set(byFeature.map(({ feature }) => feature))].sort(
    (a, b) => valueAt(b, 'distance') - valueAt(a, 'distance') || 0,
  );
  return card(
    'Drift',
    verdict &&
      h(
        'p',
        verdict.value > 0 ? 'bad' : '',
        verdict.value > 0 ? 'The latest window has drifted.' : 'The latest window has not drifted.',
      ),
    table(
      ['Feature', ...outputs],
      features
        .slice(0, MAX_ROWS)
        .map((feature) => [feature, ...outputs.map((output) => small(valueAt(feature, output)))]),
    ),
    features.length > MAX_ROWS && h('small', 'muted', `and ${features.length - MAX_ROWS} more`),
    table(
      ['Output', 'Value'],
      readings
        .filter((each) => each.feature === '' && each !== verdict)
        .map(({ output, value }) => [output, small(value)]),
    ),
  );
}
