import { isFloat } from '../../core/datatype.js';
import { OBJECT_BYTES, spend } from '../../core/memory/meter.js';
import { JSON_ROWS, type Tensor } from '../../core/tensor.js';
import { CLOSE_LIST, CLOSE_OBJECT, COLON, COMMA, OPEN_LIST, OPEN_OBJECT } from './ascii.js';
import { View, Writer, writeJson } from './write.js';
import { type ViewOptions, writeElement, writeElements } from './write-element.js';

export type { ViewOptions };

export type TableOptions = ViewOptions | ((tensor: Tensor) => ViewOptions | undefined);

/** Lists nested by the shape; a bare value for rank 0. */
export function nested(tensor: Tensor, options?: ViewOptions): View {
  return new View((writer) => writeWhole(writer, tensor, tensor.shape, options));
}

export function flat(tensor: Tensor, options?: ViewOptions): View {
  return new View((writer) => writeWhole(writer, tensor, [tensor.data.length], options));
}

export function rowOf(tensor: Tensor, row: number, options?: ViewOptions): View {
  return new View((writer) => writeBlock(writer, tensor, tensor.shape, 1, row, options));
}

/** One object per row, keyed by tensor name. The tensors agree in their number of rows. */
export function records(tensors: readonly Tensor[], options?: TableOptions): View {
  return new View((writer) => writeTable(writer, tensors, true, options));
}

/** One list per row, with an item per tensor. The tensors agree in their number of rows. */
export function rowLists(tensors: readonly Tensor[], options?: TableOptions): View {
  return new View((writer) => writeTable(writer, tensors, false, options));
}

/** One numeric element, spelled as it is in JSON. */
export function formatElement(tensor: Tensor, index: number): string {
  const writer = new Writer();
  writeElement(writer, tensor, index, undefined);
  return writer.toText();
}

/** A tensor of rank 1 or more as the JSON text of each row. Bytes that are not text become `{"b64": ...}`. */
export function toJsonRows(tensor: Tensor, options: ViewOptions = { bytes: 'b64' }): Tensor {
  const { name, shape } = tensor;
  if (tensor.untyped?.rows) return tensor.untyped.rows(name);
  const rows = shape[0]!;
  spend(rows * OBJECT_BYTES);
  const data =
    tensor.mediaType === JSON_ROWS && shape.length === 1 && !tensor.nulls
      ? tensor.data
      : Array.from({ length: rows }, (_, row) => writeJson(rowOf(tensor, row, options)));
  return { name, datatype: 'BYTES', shape: [rows], data, mediaType: JSON_ROWS };
}

/** The usual length of a float with its punctuation. Reserving that much at once saves copying as the text grows. */
const FLOAT_BYTES = 12;

function writeWhole(writer: Writer, tensor: Tensor, shape: readonly number[], options: ViewOptions | undefined): void {
  if (isFloat(tensor.datatype)) writer.reserve(tensor.data.length * FLOAT_BYTES);
  writeBlock(writer, tensor, shape, 0, 0, options);
}

/** Writes one of the blocks that span the axes from `axis` on; `block` counts them in row-major order. */
function writeBlock(
  writer: Writer,
  tensor: Tensor,
  shape: readonly number[],
  axis: number,
  block: number,
  options: ViewOptions | undefined,
): void {
  if (axis >= shape.length) {
    writeElement(writer, tensor, block, options);
    return;
  }
  const size = shape[axis]!;
  writer.byte(OPEN_LIST);
  if (axis === shape.length - 1) {
    writeElements(writer, tensor, block * size, (block + 1) * size, options);
  } else {
    for (let item = 0; item < size; item++) {
      if (item > 0) writer.byte(COMMA);
      writeBlock(writer, tensor, shape, axis + 1, block * size + item, options);
    }
  }
  writer.byte(CLOSE_LIST);
}

function writeTable(
  writer: Writer,
  tensors: readonly Tensor[],
  keyed: boolean,
  options: TableOptions | undefined,
): void {
  const rows = tensors.length === 0 ? 0 : (tensors[0]!.shape[0] ?? 1);
  const columnOptions = tensors.map((tensor) => (typeof options === 'function' ? options(tensor) : options));
  writer.byte(OPEN_LIST);
  for (let row = 0; row < rows; row++) {
    if (row > 0) writer.byte(COMMA);
    writer.byte(keyed ? OPEN_OBJECT : OPEN_LIST);
    for (let column = 0; column < tensors.length; column++) {
      const tensor = tensors[column]!;
      if (column > 0) writer.byte(COMMA);
      if (keyed) {
        writer.string(tensor.name);
        writer.byte(COLON);
      }
      writeBlock(writer, tensor, tensor.shape, 1, row, columnOptions[column]);
    }
    writer.byte(keyed ? CLOSE_OBJECT : CLOSE_LIST);
  }
  writer.byte(CLOSE_LIST);
}
