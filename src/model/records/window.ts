import { cast } from '../../core/cast.js';
import { commonRows, concatRows } from '../../core/rows.js';
import type { Tensor } from '../../core/tensor.js';
import { isAllNull, isBytes, totalSize } from '../../core/tensor.js';

type Kind = Pick<Tensor, 'datatype' | 'mediaType'>;

/** Rows of one layout, gathered for a detector. Nulls alone have a guessed type, so they go with values of any. */
export class Window {
  rows = 0;
  bytes = 0;
  readonly #layout: string;
  /** For each input, once it has had a value. */
  readonly #kinds: (Kind | undefined)[] = [];
  readonly #parts: (readonly Tensor[])[] = [];

  constructor(
    inputs: readonly Tensor[],
    readonly features: readonly string[],
  ) {
    this.#layout = layoutOf(inputs);
  }

  takes(inputs: readonly Tensor[]): boolean {
    const isAlike = (input: Tensor, kind: Kind = input) =>
      (kind.datatype === input.datatype && kind.mediaType === input.mediaType) || isAllNull(input);
    return inputs.every((input, at) => isAlike(input, this.#kinds[at])) && layoutOf(inputs) === this.#layout;
  }

  add(part: readonly Tensor[]): void {
    // A copy, since a view would keep the whole request.
    this.#parts.push(part.map(copyOf));
    for (const [at, input] of part.entries())
      if (!isAllNull(input)) this.#kinds[at] ??= { datatype: input.datatype, mediaType: input.mediaType };
    this.rows += commonRows(part)!;
    this.bytes += totalSize(part);
  }

  /** Gives up its rows, as one tensor for each input. */
  empty(): Tensor[] {
    const parts = this.#parts.splice(0);
    return parts[0]!.map((first, at) => {
      const { datatype, mediaType } = this.#kinds[at] ?? first;
      const pieces = parts.map((part) => (isAllNull(part[at]!) ? cast(part[at]!, datatype) : part[at]!));
      return { ...concatRows(pieces), mediaType };
    });
  }
}

function layoutOf(inputs: readonly Tensor[]): string {
  return inputs.map(({ name, shape }) => `${name} ${shape.slice(1)}`).join();
}

function copyOf(tensor: Tensor): Tensor {
  const { data } = tensor;
  return { ...tensor, data: isBytes(data) ? data.map((element) => Buffer.from(element)) : data.slice() };
}
