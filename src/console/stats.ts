import type { Stats } from '../../ui/wire.js';

const SERIES = /^tensorgate_(requests_total|request_duration_seconds_bucket|batch_rows_(?:sum|count))\{(.*)\} (\S+)$/gm;
const LABEL = /(\w+)="((?:[^"\\]|\\.)*)"/g;

/** These models' counters, read from the text of `/metrics`, since that is where worker processes are added up. */
export function statsOf(exposition: string, models: readonly string[]): Stats {
  const zero = () => ({ requests: 0, failures: 0, batches: 0, batchRows: 0, buckets: new Map<number, number>() });
  const sums = new Map(models.map((model) => [model, zero()]));
  for (const [, series, labelText, text] of exposition.matchAll(SERIES)) {
    const labels = new Map([...labelText!.matchAll(LABEL)].map(([, key, value]) => [key, unescaped(value!)]));
    const sum = sums.get(labels.get('model')!);
    const [value, bound] = [Number(text), Number(labels.get('le'))];
    if (!sum) continue;
    if (series === 'batch_rows_sum') sum.batchRows += value;
    else if (series === 'batch_rows_count') sum.batches += value;
    else if (series === 'requests_total') {
      sum.requests += value;
      if (Number(labels.get('code')) >= 400) sum.failures += value;
    } else if (Number.isFinite(bound)) sum.buckets.set(bound, (sum.buckets.get(bound) ?? 0) + value);
  }
  return [...sums].map(([model, { buckets, ...counts }]) => [
    model,
    { ...counts, latency: [...buckets].sort(([a], [b]) => a - b) },
  ]);
}

/** A model's name holds no line break, so a backslash only ever guards a quote or itself. */
function unescaped(value: string): string {
  return value.replace(/\\(.)/g, '$1');
}
