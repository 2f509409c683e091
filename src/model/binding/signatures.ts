import type { ModelSettings } from '../../config/model-schema.js';
import type { Clock } from '../../core/clock.js';
import { GatewayError } from '../../core/errors.js';
import { Recent } from '../../core/recent.js';
import type { TensorSpec } from '../../core/signature.js';
import {
  type InputSpec,
  NO_SIGNATURE,
  type OutputSpec,
  type Selector,
  type Signature,
  sourceOf,
} from '../../core/signature.js';
import { isColumn } from '../../core/table.js';
import { withDecoding } from './files.js';

const TTL_MS = 60_000;
/** An empty answer may only mean that the model is still loading. */
const EMPTY_TTL_MS = 5_000;
/** However many requests fail to bind, the backend is asked no more often than this. */
const MIN_AGE_MS = 1_000;

interface Entry {
  readonly signature: Signature;
  readonly fetchedAt: number;
  readonly expiresAt: number;
}

/** A model's signatures: what its config says, over what its backend says. */
export class Signatures {
  readonly #entries = new Recent<Entry>(64);
  readonly #fetching = new Map<string, Promise<Signature>>();

  constructor(
    private readonly settings: ModelSettings,
    private readonly describe: (selector: Selector) => Promise<Signature>,
    private readonly clock: Clock,
    private readonly onSignature: (signature: Signature) => void,
  ) {}

  /** Answers from the cache where it can. An expired entry is used once more while it is fetched anew. */
  get(selector: Selector): Signature | Promise<Signature> {
    const entry = this.#entries.get(keyOf(selector));
    if (!entry) return this.#fetch(selector);
    if (this.clock.now() > entry.expiresAt) this.#fetch(selector).catch(() => undefined);
    return entry.signature;
  }

  /** The signature once more, in case a request was refused only because the model has changed. */
  async refresh(selector: Selector): Promise<Signature | undefined> {
    const entry = this.#entries.get(keyOf(selector));
    if (entry && this.clock.now() - entry.fetchedAt < MIN_AGE_MS) return undefined;
    return this.#fetch(selector).catch(() => undefined);
  }

  forget(): void {
    this.#entries.clear();
  }

  #fetch(selector: Selector): Promise<Signature> {
    const key = keyOf(selector);
    let fetching = this.#fetching.get(key);
    if (!fetching) {
      fetching = this.#discover(key, selector).finally(() => this.#fetching.delete(key));
      this.#fetching.set(key, fetching);
    }
    return fetching;
  }

  async #discover(key: string, selector: Selector): Promise<Signature> {
    const keep = (signature: Signature, ttl: number): Signature => {
      const fetchedAt = this.clock.now();
      this.onSignature(signature);
      this.#entries.set(key, { signature, fetchedAt, expiresAt: fetchedAt + ttl });
      return signature;
    };
    try {
      const found = await this.describe(selector);
      return keep(mergeSignature(this.settings, found), found.inputs.length > 0 ? TTL_MS : EMPTY_TTL_MS);
    } catch (error) {
      const isDown = error instanceof GatewayError && error.status >= 500;
      const known = this.#entries.get(key)?.signature;
      if (isDown && known) return keep(known, MIN_AGE_MS);
      this.#entries.set(key, undefined);
      // The config alone serves until the backend is up, and is not kept, so that the next request asks again.
      if (isDown && this.settings.inputs?.length) return mergeSignature(this.settings, NO_SIGNATURE);
      throw error;
    }
  }
}

function keyOf({ version, label, signatureName }: Selector): string {
  return (version ?? label ?? signatureName) === undefined ? '' : JSON.stringify([version, label, signatureName]);
}

export function mergeSignature(settings: ModelSettings, found: Signature): Signature {
  const { inputs: declared = [], outputs = [], sendAs, batching, extraColumns = found.extraColumns } = settings;
  const refines = declared.every((own) => found.inputs.some(named(sourceOf(own))));
  // Where the backend has no order of its own, that of a full list in the config holds.
  const reorders = found.unordered && declared.length === found.inputs.length;
  const refined = () =>
    reorders
      ? declared.map((own) => overlay(found.inputs.find(named(sourceOf(own)))!, own))
      : refine(found.inputs, declared);
  const inputs = refines ? refined() : declared;
  const merged: Signature = {
    ...found,
    inputs: inputs.map((spec) => withDecoding(spec, settings)),
    withholds: settings.defaultOutputs && true,
    outputs: [...refine(found.outputs, outputs), ...outputs.filter((own) => !found.outputs.some(named(sourceOf(own))))],
    table: sendAs === 'table' || sendAs === 'tensors' ? sendAs === 'table' : refines ? found.table : isTable(inputs),
    extraColumns,
  };
  return batching?.fixedRows ? withBatchAxis(merged, batching.fixedRows) : merged;
}

/** Several inputs of one value per row are taken for a table's columns. One such may be either. */
function isTable(inputs: readonly InputSpec[]): boolean | undefined {
  const areColumns = inputs.every(({ shape, columns }) => !columns && (!shape || isColumn(shape)));
  return areColumns && (inputs.length > 1 || undefined);
}

function refine<Spec extends InputSpec | OutputSpec>(found: readonly Spec[], declared: readonly Spec[]): Spec[] {
  return found.map((spec) =>
    overlay(
      spec,
      declared.find((own) => sourceOf(own) === spec.name),
    ),
  );
}

/** To its callers, a model whose calls are padded to a fixed size takes any number of rows. */
function withBatchAxis(signature: Signature, fixedRows: number): Signature {
  const isRows = ({ shape, shared }: OutputSpec) => shape?.[0] === fixedRows && !shared;
  const free = <Spec extends TensorSpec>(spec: Spec): Spec => ({ ...spec, shape: spec.shape!.with(0, -1) });
  return {
    ...signature,
    inputs: signature.inputs.map((spec) => (isRows(spec) ? free(spec) : spec)),
    outputs: signature.outputs.map((spec) => (isRows(spec) ? { rowAxis: 0, ...free(spec) } : spec)),
    maxRows: fixedRows,
  };
}

function overlay<Spec extends object>(base: Spec, own: Spec | undefined): Spec {
  return { ...base, ...own };
}

function named(name: string): (spec: { readonly name: string }) => boolean {
  return (spec) => spec.name === name;
}
