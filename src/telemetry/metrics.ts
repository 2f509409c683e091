import { Gauge, Registry } from 'prom-client';
import { Counter } from './counter.js';
import { Histogram } from './histogram.js';
import { Totals } from './statistics.js';
import { Timings } from './timings.js';

const SECONDS = [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30];
const ROWS = [1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024];

/** The statuses of requests that end before a model is known. They exist from the start, so no caller adds a series. */
const UNROUTED_CODES = [400, 401, 403, 404, 405, 408, 413, 415, 429, 499, 500, 503];

interface Estimate {
  readonly fixedMs: number;
  readonly perRowMs: number;
  readonly parallelism: number;
}

interface SampledModel {
  readonly name: string;
  readonly load: { readonly requests: number };
  readonly policy?: { readonly estimate: Estimate };
  readonly identity?: string;
  readonly records?: {
    readonly monitor?: { readonly readings: readonly { output: string; feature: string; value: number }[] };
  };
}

/** What the gauges read at scrape time. */
export interface Sampled {
  readonly memory: { readonly used: number; readonly limit: number };
  readonly models: Iterable<SampledModel>;
  readonly replicas: Iterable<{ readonly backend: string; readonly replica: string; readonly up: boolean }>;
}

/** Every metric. Label values come from the config and from closed sets, never from a request's text. */
export class Metrics {
  readonly registry = new Registry();

  readonly requests = this.#counter('requests_total', 'Inference requests answered, by HTTP status.', [
    'model',
    'protocol',
    'code',
  ]);
  readonly unrouted = this.#counter('unrouted_requests_total', 'Requests refused before a model was known.', ['code']);
  readonly requestSeconds = this.#histogram('request_duration_seconds', 'Time from arrival to answer.', SECONDS, [
    'model',
    'protocol',
  ]);
  readonly served = this.#counter(
    'served_requests_total',
    'Requests to a model that may hand them on, by who answered.',
    ['model', 'served_by', 'code'],
  );
  readonly servedSeconds = this.#histogram('served_duration_seconds', 'Their time from arrival to answer.', SECONDS, [
    'model',
    'served_by',
  ]);
  readonly queueSeconds = this.#histogram('queue_duration_seconds', 'Time spent waiting for a batch.', SECONDS, [
    'model',
  ]);
  readonly backendSeconds = this.#histogram('backend_duration_seconds', 'Time per backend call.', SECONDS, ['model']);
  readonly backendRows = this.#counter('backend_rows_total', 'Rows in backend calls.', ['model']);
  readonly statistics = new Totals(this.backendSeconds, this.backendRows);
  readonly steps = this.#counter('step_calls_total', "Calls of a pipeline's step, by HTTP status.", [
    'model',
    'step',
    'code',
  ]);
  readonly stepRows = this.#counter('step_rows_total', "Rows sent to a pipeline's step.", ['model', 'step']);
  readonly stepSeconds = this.#histogram('step_duration_seconds', "Time per call of a pipeline's step.", SECONDS, [
    'model',
    'step',
  ]);
  readonly batchRows = this.#histogram('batch_rows', 'Rows per call sent by the batcher.', ROWS, ['model']);
  readonly batches = this.#counter('batches_total', 'Calls sent by the batcher, by why they left.', [
    'model',
    'reason',
  ]);
  readonly batchPauses = this.#counter('batch_pauses_total', 'Times that replies proved unfit to be sliced.', [
    'model',
    'reason',
  ]);
  readonly cacheRequests = this.#counter('cache_requests_total', 'Cache lookups.', ['model', 'result']);
  readonly fallbacks = this.#counter('fallbacks_total', 'Requests handed to the fallback.', ['model', 'fallback']);
  readonly shadows = this.#counter('shadow_comparisons_total', 'Answers compared with the shadow.', [
    'model',
    'shadow',
    'result',
  ]);
  readonly recorded = this.#counter('records_total', 'Lines written, events posted and windows judged.', [
    'model',
    'sink',
  ]);
  readonly dropped = this.#counter('records_dropped_total', 'Those that were given up.', ['model', 'sink', 'reason']);
  readonly signatureChanges = this.#counter('signature_changes_total', 'Reloads that changed a signature.', ['model']);
  readonly retries = this.#counter('retries_total', 'Calls resent to another replica.', ['backend']);
  readonly reloads = this.#counter('config_reloads_total', 'Config reloads.', ['result']);

  readonly timings = new Timings();
  /** The last reload failed. */
  isConfigRejected = false;

  constructor(sample: () => Sampled) {
    this.registry.registerMetric(this.timings as never);
    this.#gauge(
      'config_last_reload_successful',
      '0 while the config as saved is not the one served.',
      [],
      'min',
      (gauge) => gauge.set(Number(!this.isConfigRejected)),
    );
    for (const code of UNROUTED_CODES) this.unrouted.inc({ code }, 0);
    for (const result of ['ok', 'failed']) this.reloads.inc({ result }, 0);

    const perModel = (read: (model: SampledModel) => number | undefined) => (gauge: Gauge) => {
      for (const model of sample().models) {
        const value = read(model);
        if (value !== undefined) gauge.set({ model: model.name }, value);
      }
    };
    const estimate = (name: string, help: string, read: (estimate: Estimate) => number) =>
      this.#gauge(
        name,
        help,
        ['model'],
        'average',
        perModel(({ policy }) => policy && read(policy.estimate)),
      );

    this.#gauge(
      'requests_in_flight',
      'Requests held, waiting or running.',
      ['model'],
      'sum',
      perModel(({ load }) => load.requests),
    );
    estimate('backend_fixed_cost_seconds', "The batcher's estimate of a call's fixed cost.", (e) => e.fixedMs / 1000);
    estimate('backend_row_cost_seconds', "The batcher's estimate of the cost per row.", (e) => e.perRowMs / 1000);
    estimate('backend_parallelism', "The batcher's estimate of the calls really run at once.", (e) => e.parallelism);
    this.#gauge('memory_used_bytes', 'What requests hold of server.maxMemory.', [], 'sum', (gauge) =>
      gauge.set(sample().memory.used),
    );
    this.#gauge('memory_limit_bytes', 'The value of server.maxMemory.', [], 'sum', (gauge) =>
      gauge.set(sample().memory.limit),
    );
    this.#gauge('model_info', "1, with the hash of a local model's files.", ['model', 'identity'], 'min', (gauge) => {
      for (const { name: model, identity } of sample().models) if (identity) gauge.set({ model, identity }, 1);
    });
    this.#gauge('monitor_value', "A detector's latest answer.", ['model', 'output', 'feature'], 'average', (gauge) => {
      for (const { name: model, records } of sample().models) {
        for (const { value, ...labels } of records?.monitor?.readings ?? []) gauge.set({ model, ...labels }, value);
      }
    });
    this.#gauge('replica_up', '1 while a replica is in rotation.', ['backend', 'replica'], 'min', (gauge) => {
      for (const { backend, replica, up } of sample().replicas) gauge.set({ backend, replica }, Number(up));
    });
  }

  #counter<Label extends string>(name: string, help: string, labelNames: Label[]): Counter<Label> {
    const counter = new Counter(`tensorgate_${name}`, help, labelNames);
    this.registry.registerMetric(counter as never);
    return counter;
  }

  #histogram<Label extends string>(
    name: string,
    help: string,
    buckets: number[],
    labelNames: Label[],
  ): Histogram<Label> {
    const histogram = new Histogram(`tensorgate_${name}`, help, buckets, labelNames);
    this.registry.registerMetric(histogram as never);
    return histogram;
  }

  /** `aggregator` says how the values of several worker processes combine. */
  #gauge(
    name: string,
    help: string,
    labelNames: string[],
    aggregator: 'sum' | 'average' | 'min',
    fill: (gauge: Gauge) => void,
  ): void {
    const gauge: Gauge = new Gauge({
      name: `tensorgate_${name}`,
      help,
      labelNames,
      aggregator,
      registers: [this.registry],
      collect() {
        gauge.reset();
        fill(gauge);
      },
    });
  }
}
