import type { Stats } from '../../ui/wire.js';

// Models' counters, read from the text of the metrics, since that is where worker processes are added up.

const TRAFFIC = /^(console_timings|tensorgate_batch_rows_(?:sum|count)|tensorgate_fallbacks_total)\{(.*)\} (\S+)$/gm;
const COUNTERS =
  /^tensorgate_(requests_total|request_duration_seconds_bucket|batch_rows_(?:sum|count))\{(.*)\} (\S+)$/gm;
const LABEL = /(\w+)="((?:[^"\\]|\\.)*)"/g;

/** What the console draws: fine times, for each model and for its sides and steps. */
export function trafficOf(exposition: string, models: readonly string[]): Stats {
  const zero = (model: string, part: string) => ({
    model,
    part,
    failures: 0,
    batches: 0,
    batchRows: 0,
    latency: new Map<number, number>(),
  });
  const sums = new Map(models.map((model) => [`${model}\n`, zero(model, '')]));
  for (const { series, labels, value } of samplesOf(exposition, TRAFFIC)) {
    const [model, part] = [labels.get('model')!, labels.has('fallback') ? 'fallback' : (labels.get('part') ?? '')];
    if (!sums.has(`${model}\n`) || (part.startsWith('by ') && !sums.has(`${part.slice(3)}\n`))) continue;
    const sum = sums.get(`${model}\n${part}`) ?? zero(model, part);
    sums.set(`${model}\n${part}`, sum);
    if (series.endsWith('_sum')) sum.batchRows += value;
    else if (series.endsWith('_count')) sum.batches += value;
    else {
      const ms = Number(labels.get('ms') ?? 0);
      sum.latency.set(ms, (sum.latency.get(ms) ?? 0) + value);
      if (labels.get('failed') === '1') sum.failures += value;
    }
  }
  return {
    isConfigRejected: /^tensorgate_config_last_reload_successful 0$/m.test(exposition),
    totals: Array.from(sums.values(), (sum) => ({ ...sum, latency: inOrder(sum.latency) })),
  };
}

/** The answer of a released route, which keeps its form: each model, with its requests by the histogram's buckets. */
export function statsOf(exposition: string, models: readonly string[]) {
  const zero = () => ({ requests: 0, failures: 0, batches: 0, batchRows: 0, buckets: new Map<number, number>() });
  const sums = new Map(models.map((model) => [model, zero()]));
  for (const { series, labels, value } of samplesOf(exposition, COUNTERS)) {
    const sum = sums.get(labels.get('model')!);
    const bound = Number(labels.get('le'));
    if (!sum) continue;
    if (series === 'batch_rows_sum') sum.batchRows += value;
    else if (series === 'batch_rows_count') sum.batches += value;
    else if (series === 'requests_total') {
      sum.requests += value;
      if (Number(labels.get('code')) >= 400) sum.failures += value;
    } else if (Number.isFinite(bound)) sum.buckets.set(bound, (sum.buckets.get(bound) ?? 0) + value);
  }
  return [...sums].map(([model, { buckets, ...counts }]) => [model, { ...counts, latency: inOrder(buckets) }]);
}

function* samplesOf(exposition: string, pattern: RegExp) {
  for (const [, series, labelText, text] of exposition.matchAll(pattern)) {
    const labels = new Map([...labelText!.matchAll(LABEL)].map(([, key, value]) => [key, unescaped(value!)]));
    yield { series: series!, labels, value: Number(text) };
  }
}

function inOrder(counts: ReadonlyMap<number, number>): [number, number][] {
  return [...counts].sort(([a], [b]) => a - b);
}

/** A model's name holds no line break, so a backslash only ever guards a quote or itself. */
function unescaped(value: string): string {
  return value.replace(/\\(.)/g, '$1');
}
