import type { Stats } from '../../ui/wire.js';

const SERIES = /^(console_timings|tensorgate_batch_rows_(?:sum|count))\{(.*)\} (\S+)$/gm;
const LABEL = /(\w+)="((?:[^"\\]|\\.)*)"/g;

/** These models' counters, read from the text of the metrics, since that is where worker processes are added up. */
export function statsOf(exposition: string, models: readonly string[]): Stats {
  const zero = (model: string, part: string) => ({
    model,
    part,
    failures: 0,
    batches: 0,
    batchRows: 0,
    latency: new Map<number, number>(),
  });
  const sums = new Map(models.map((model) => [`${model}\n`, zero(model, '')]));
  for (const [, series, labelText, text] of exposition.matchAll(SERIES)) {
    const labels = new Map([...labelText!.matchAll(LABEL)].map(([, key, value]) => [key, unescaped(value!)]));
    const [model, part, value] = [labels.get('model')!, labels.get('part') ?? '', Number(text)];
    if (!sums.has(`${model}\n`) || (part.startsWith('by ') && !sums.has(`${part.slice(3)}\n`))) continue;
    const sum = sums.get(`${model}\n${part}`) ?? zero(model, part);
    sums.set(`${model}\n${part}`, sum);
    if (series!.endsWith('_sum')) sum.batchRows += value;
    else if (series!.endsWith('_count')) sum.batches += value;
    else {
      const ms = Number(labels.get('ms'));
      sum.latency.set(ms, (sum.latency.get(ms) ?? 0) + value);
      if (labels.get('failed') === '1') sum.failures += value;
    }
  }
  return {
    isConfigRejected: /^tensorgate_config_last_reload_successful 0$/m.test(exposition),
    totals: Array.from(sums.values(), (sum) => ({ ...sum, latency: [...sum.latency].sort(([a], [b]) => a - b) })),
  };
}

/** A model's name holds no line break, so a backslash only ever guards a quote or itself. */
function unescaped(value: string): string {
  return value.replace(/\\(.)/g, '$1');
}
