import { closeSync, fstatSync, ftruncateSync, openSync, readSync, rmSync, writeFileSync } from 'node:fs';
import { deserialize, serialize } from 'node:v8';
import type { WireTensor } from '../../backends/local/messages.js';
import { fromWire, toWire } from '../../backends/local/messages.js';
import type { Tensor } from '../../core/tensor.js';

/** What has come of the next `rows` rows. */
export interface Scored {
  readonly rows: number;
  readonly tables: readonly (readonly Tensor[])[];
  readonly rejects: readonly Reject[];
}

export interface Reject {
  readonly row: number;
  readonly reason: string;
  readonly input: string;
}

/**
 * A run's results so far, as a file that only grows. It lets an interrupted run go on, and lets the output's columns
 * and types be those of all its rows.
 */
export class Spool {
  rows = 0;
  rejected = 0;
  /** There was one of another run, which has been dropped. */
  readonly wasForeign: boolean;
  readonly #file: number;

  /** `run` stands for all that decides the results. */
  constructor(
    private readonly path: string,
    run: string,
  ) {
    this.#file = openSync(path, 'a+');
    let length = 0;
    for (const { value, end } of this.#entries()) {
      if (length === 0 && value !== run) break;
      if (length > 0) this.#count(value as Scored);
      length = end;
    }
    this.wasForeign = length === 0 && fstatSync(this.#file).size > 0;
    ftruncateSync(this.#file, length);
    if (length === 0) this.#append(run);
  }

  add(scored: Scored): void {
    const tables = scored.tables.map((table) => table.map((tensor) => ({ ...toWire(tensor), nulls: tensor.nulls })));
    this.#append({ ...scored, tables });
    this.#count(scored);
  }

  *tables(): Generator<Tensor[]> {
    for (const { tables } of this.#results()) {
      for (const table of tables) yield table.map((wire) => ({ ...fromWire(wire), nulls: wire.nulls }));
    }
  }

  *rejects(): Generator<readonly Reject[]> {
    if (this.rejected === 0) return;
    for (const { rejects } of this.#results()) if (rejects.length > 0) yield rejects;
  }

  remove(): void {
    closeSync(this.#file);
    rmSync(this.path);
  }

  #count({ rows, rejects }: Scored): void {
    this.rows += rows;
    this.rejected += rejects.length;
  }

  #append(value: unknown): void {
    const bytes = serialize(value);
    writeFileSync(this.#file, Buffer.concat([Buffer.from(Uint32Array.of(bytes.length).buffer), bytes]));
  }

  *#results(): Generator<Pick<Scored, 'rejects'> & { tables: (WireTensor & Pick<Tensor, 'nulls'>)[][] }> {
    for (const { value } of this.#entries()) if (typeof value !== 'string') yield value as never;
  }

  /** It stops at one that was cut short. */
  *#entries(): Generator<{ value: unknown; end: number }> {
    const { size } = fstatSync(this.#file);
    const read = (position: number, length: number): Buffer => {
      const bytes = Buffer.allocUnsafeSlow(length);
      readSync(this.#file, bytes, 0, length, position);
      return bytes;
    };
    for (let at = 0; at + 4 <= size; ) {
      const length = read(at, 4).readUInt32LE();
      let value: unknown;
      try {
        value = at + 4 + length <= size ? deserialize(read(at + 4, length)) : undefined;
      } catch {}
      if (value === undefined) return;
      at += 4 + length;
      yield { value, end: at };
    }
  }
}
