import { randomUUID } from 'node:crypto';
import type { Environment } from '../../backends/environment.js';
import type { ModelSettings } from '../../config/model-schema.js';
import { Cancellation, GONE } from '../../core/cancellation.js';
import { cast } from '../../core/cast.js';
import type { ModelView } from '../../core/catalog.js';
import { GatewayError, quote } from '../../core/errors.js';
import type { Payload, UnboundRequest } from '../../core/inference.js';
import { OWN_PROTOCOL, ownRequest } from '../../core/inference.js';
import { Account } from '../../core/memory/budget.js';
import { commonRows, sliceRows } from '../../core/rows.js';
import type { Service } from '../../core/service.js';
import { NOT_FORWARDED } from '../../core/service.js';
import type { InputSpec, Signature } from '../../core/signature.js';
import { fitsDouble, isColumn, stackIfExact } from '../../core/table.js';
import type { Tensor } from '../../core/tensor.js';
import { formatShape, isBytes, numberAt, totalSize } from '../../core/tensor.js';
import { bindInputs } from '../binding/inputs.js';
import { namesTakenBy } from '../binding/names.js';
import { type Chore, onItsOwn } from '../layers/afterwards.js';
import type { DropReason, SinkObserver } from './observer.js';
import { sinkObserver } from './observer.js';
import { Window } from './window.js';

const MAX_HELD_BYTES = 64 * 2 ** 20;
/** A window of large rows ends here, so that the next has room while it is judged. */
const MAX_WINDOW_BYTES = MAX_HELD_BYTES / 2;
/** Callers of a model without a signature may send rows of several layouts, and each is gathered by itself. */
const MAX_LAYOUTS = 8;
const MAX_WAITING_WINDOWS = 16;
/** A detector's answer decides its series, so their number is bounded here. */
const MAX_SERIES = 1024;
const MAX_LOGGED_INPUTS = 30;
const ANY_VALUES = { protocol: OWN_PROTOCOL, operations: [], keepsNull: () => true };

export interface WatchedRows {
  readonly inputs: readonly Tensor[];
  /** The name of each value of a row, where they have names. */
  readonly features: readonly string[];
}

export interface Detector extends ModelView {
  readonly service: Service<UnboundRequest>;
}

export interface Reading {
  readonly output: string;
  /** Empty for an output of one number. */
  readonly feature: string;
  readonly value: number;
}

/** Gives the rows of each call that succeeded, in the form of the model's signature, whatever the caller's protocol. */
export function watch(
  { monitor, image, audio }: ModelSettings,
  signatureOf: () => Promise<Signature>,
  take: (rows: WatchedRows) => void,
  drop: (reason: DropReason) => void,
): Chore {
  return {
    sample: monitor!.sample,
    run: ({ unbound, caller, outcome }) =>
      onItsOwn(caller, async (payer) => {
        if (outcome instanceof GatewayError) return;
        try {
          const [payload, signature] = await Promise.all([unbound.payload(), signatureOf()]);
          const bound = await bindInputs(payload, {
            signature,
            traits: ANY_VALUES,
            native: false,
            image,
            audio,
            payer,
          });
          const isOrdered = signature.inputs.length > 0 || payload.table === 'ordered';
          const inputs = (isOrdered ? bound.inputs : bound.inputs.toSorted((a, b) => a.name.localeCompare(b.name))).map(
            (input) =>
              // With no signature, `1` and `1.0` would be gathered apart.
              signature.inputs.length === 0 && fitsDouble(input) ? cast(input, 'FP64') : input,
          );
          if (commonRows(inputs) === undefined) return drop('unreadable');
          const features =
            signature.inputs.length === 1 ? namesTakenBy(signature.inputs[0]!) : inputs.map(({ name }) => name);
          take({ inputs, features });
        } catch {
          drop('unreadable');
        }
      }),
  };
}

/** Gathers rows into windows, has a detector judge them one at a time, and keeps its latest answer. */
export class Monitor {
  readings: readonly Reading[] = [];
  /** One for each layout, with the one that has waited longest for a row first. */
  readonly #gathering = new Set<Window>();
  readonly #full: Window[] = [];
  readonly #observer: SinkObserver;
  #bytes = 0;
  #call: Cancellation | undefined;

  constructor(
    model: string,
    private readonly size: number,
    private readonly detector: Detector,
    private readonly env: Environment,
  ) {
    this.#observer = sinkObserver(model, 'monitor', env);
  }

  add({ inputs, features }: WatchedRows): void {
    const total = commonRows(inputs)!;
    const rowBytes = Math.max(1, totalSize(inputs) / total);
    for (let at = 0; at < total; ) {
      const window = [...this.#gathering].findLast((each) => each.takes(inputs)) ?? new Window(inputs, features);
      const room = Math.min(this.size - window.rows, Math.ceil((MAX_WINDOW_BYTES - window.bytes) / rowBytes));
      const end = Math.min(total, at + room);
      const part = inputs.map((input) => sliceRows(input, at, end));
      const bytes = totalSize(part);
      if (this.#full.length >= MAX_WAITING_WINDOWS || !this.#makeRoom(window, bytes)) {
        this.#observer.drop('backlog');
        return;
      }
      this.#bytes += bytes;
      window.add(part);
      at = end;
      this.#gathering.delete(window);
      if (window.rows < this.size && window.bytes < MAX_WINDOW_BYTES) {
        this.#gathering.add(window);
        continue;
      }
      this.#full.push(window);
      if (!this.#call) void this.#judgeAll();
    }
  }

  close(): void {
    this.#observer.drop('backlog', this.#full.splice(0).length);
    this.#call?.cancel(GONE);
  }

  /** Gives up the stalest windows of other layouts, which might otherwise hold their room for ever. */
  #makeRoom(own: Window, bytes: number): boolean {
    const fits = () => this.#bytes + bytes <= MAX_HELD_BYTES;
    for (const window of this.#gathering) {
      const hasSlot = this.#gathering.has(own) || this.#gathering.size < MAX_LAYOUTS;
      // While the detector is at work, room comes by itself.
      if (hasSlot && (fits() || this.#call)) break;
      if (window === own) continue;
      this.#gathering.delete(window);
      this.#bytes -= window.bytes;
      this.#observer.drop('backlog');
    }
    return fits();
  }

  async #judgeAll(): Promise<void> {
    for (let window = this.#full.shift(); window; window = this.#full.shift()) {
      const cancellation = new Cancellation();
      const memory = new Account(this.env.budget);
      const context = {
        cancellation,
        memory,
        deadline: Infinity,
        header: () => undefined,
        forwarded: NOT_FORWARDED,
        scope: '',
        trace: { requestId: randomUUID() },
      };
      this.#call = cancellation;
      const { rows, bytes } = window;
      const inputs = window.empty();
      try {
        const { inputs: specs } = await this.detector.signature();
        const { outputs } = await this.detector.service(ownRequest(payloadOf(inputs, specs)), context);
        const features = featuresOf(window, specs);
        this.readings = outputs.flatMap((output) => readingsOf(output, rows, features)).slice(0, MAX_SERIES);
        this.#observer.done(1);
      } catch (error) {
        this.#observer.drop('failed', 1, error instanceof GatewayError ? causeOf(error, inputs) : error);
      }
      memory.close();
      this.#bytes -= bytes;
    }
    this.#call = undefined;
  }
}

/** A detector that does not say what it takes gets a table as one matrix, as alibi-detect's do. */
function payloadOf(inputs: readonly Tensor[], specs: readonly InputSpec[]): Payload {
  const matrix = specs.length === 0 && inputs.length > 1 ? stackIfExact(inputs) : undefined;
  if (matrix || (inputs.length === 1 && specs.length > 0)) return { inputs: [{ ...(matrix ?? inputs[0]!), name: '' }] };
  return { inputs, table: inputs.length > 1 && inputs.every(({ shape }) => isColumn(shape)) ? 'ordered' : undefined };
}

/** What a detector failed on, without the values, which its error may quote. */
function causeOf({ code }: GatewayError, inputs: readonly Tensor[]): Error {
  const forms = inputs
    .slice(0, MAX_LOGGED_INPUTS)
    .map(
      ({ name, datatype, shape, nulls }) =>
        `${quote(name)} ${datatype} ${formatShape(shape)}${nulls ? ' with nulls' : ''}`,
    );
  return new Error(`${code}, for a window of ${forms.join(', ')}${inputs.length > forms.length ? ', ...' : ''}`);
}

/** A detector that names its columns has picked and ordered them. */
function featuresOf({ features }: Window, specs: readonly InputSpec[]): readonly string[] {
  return specs.length > 1 || typeof specs[0]?.columns === 'object' ? specs.flatMap(namesTakenBy) : features;
}

/** An output with an entry per row, such as an outlier score, is averaged over the rows. */
function readingsOf(tensor: Tensor, rows: number, features: readonly string[]): Reading[] {
  if (isBytes(tensor.data)) return [];
  const count = tensor.shape.find((size) => size !== 1) === rows ? rows : 1;
  const width = tensor.data.length / count;
  return Array.from({ length: Math.min(width, MAX_SERIES) }, (_, at) => {
    let sum = 0;
    for (let row = 0; row < count; row++) sum += Number(numberAt(tensor, row * width + at));
    const feature = width === 1 ? '' : width === features.length ? features[at]! : String(at);
    return { output: tensor.name, feature, value: sum / count };
  });
}
