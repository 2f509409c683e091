import type { Environment } from '../../backends/environment.js';
import type { ModelSettings } from '../../config/model-schema.js';
import type { HttpMessage } from '../../core/message.js';
import { isAgreement } from '../comparison/differences.js';
import { Report } from '../comparison/report.js';
import type { Shadowed, ShadowResult } from '../layers/shadow.js';
import { shadowCounter } from '../observers.js';
import { CaptureFiles } from './capture-files.js';
import { EventSender } from './event-sender.js';
import type { Detector, WatchedRows } from './monitor.js';
import { Monitor } from './monitor.js';
import { type DropReason, sinkObserver } from './observer.js';

/** What a model's chores hand in. It is plain data, so the thread for large requests can hand it to the main one. */
export type Entry =
  | { readonly kind: 'shadow'; readonly shadowed: Shadowed }
  // Its bytes are only lent.
  | { readonly kind: 'line'; readonly line: Uint8Array }
  | { readonly kind: 'event'; readonly event: HttpMessage }
  | { readonly kind: 'rows'; readonly rows: WatchedRows };

export interface Recorder {
  take(entry: Entry): void;
  /** Why a capture would be dropped now. A call is then not worth writing out. */
  readonly refusal?: DropReason;
}

/** What is kept of a model's calls once they are over: the shadow's report, captures, and rows for a detector. */
export class Records implements Recorder {
  readonly shadow: Report | undefined;
  readonly monitor: Monitor | undefined;
  readonly #files: CaptureFiles | undefined;
  readonly #events: EventSender | undefined;
  readonly #countShadow: ((result: ShadowResult) => void) | undefined;

  constructor(name: string, settings: ModelSettings, modelOf: (name: string) => Detector, env: Environment) {
    const { shadow, capture, monitor } = settings;
    this.shadow = shadow && new Report([name, shadow.model], shadow.tolerance);
    this.#countShadow = shadow && shadowCounter(name, shadow.model, env);
    this.monitor = monitor && new Monitor(name, monitor.rows, modelOf(monitor.model), env);
    if (!capture) return;
    const { path, url, maxSize, headers } = capture;
    if (path !== undefined) this.#files = new CaptureFiles(path, name, maxSize, sinkObserver(name, 'files', env));
    if (url !== undefined) this.#events = new EventSender(url, headers, sinkObserver(name, 'events', env));
  }

  get refusal(): DropReason | undefined {
    if (this.#files) return !this.#events && this.#files.isResting ? 'failed' : undefined;
    return this.#events?.isBackedUp ? 'backlog' : undefined;
  }

  take(entry: Entry): void {
    if (entry.kind === 'line') this.#files!.add(entry.line);
    else if (entry.kind === 'event') this.#events!.add(entry.event);
    else if (entry.kind === 'rows') this.monitor!.add(entry.rows);
    else this.#compare(entry.shadowed);
  }

  /** Writes out what it still holds. */
  async close(): Promise<void> {
    this.monitor?.close();
    await Promise.all([this.#files?.close(), this.#events?.close()]);
  }

  #compare(shadowed: Shadowed): void {
    const report = this.shadow!;
    const { id, rows } = shadowed;
    if ('failure' in shadowed) {
      report.fail(rows, { id, row: 1 }, [[1, shadowed.failure]]);
      this.#countShadow!('error');
      return;
    }
    report.add(shadowed.differences, (row) => ({ id, row: row + 1 }));
    for (const side of [0, 1] as const) report.time(side, shadowed.ms[side]);
    this.#countShadow!(isAgreement(shadowed.differences) ? 'agree' : 'disagree');
  }
}
