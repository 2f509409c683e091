import { isUtf8 } from 'node:buffer';
import { stringify } from 'csv-stringify/sync';
import { badRequest } from '../../core/errors.js';
import { elementCount, formatShape, isBytes, labelOf, positionOf, type Tensor } from '../../core/tensor.js';
import { formatElement } from '../json/from-tensor.js';

/** What a reader might trim, or take for the delimiter or a byte-order mark. */
const NEEDS_QUOTES = /^\s|\s$|[;\t|\r]/;

/** Tensors of one row count, side by side, each row flattened. Programs read this, so text is never altered. */
export function writeCsv(tensors: readonly Tensor[], options: { header: boolean }): Buffer {
  const records: string[][] = Array.from({ length: rowCount(tensors) }, () => []);
  const names: string[] = [];
  for (const tensor of tensors) {
    const width = elementCount(tensor.shape.slice(1));
    for (let at = 0; at < width; at++) {
      names.push(tensor.name === '' ? `column_${names.length}` : width > 1 ? `${tensor.name}_${at}` : tensor.name);
    }
    for (let index = 0; index < tensor.data.length; index++) {
      records[Math.floor(index / width)]!.push(cellOf(tensor, index));
    }
  }
  if (options.header) records.unshift(names);
  // A lone empty cell is quoted, or its row would be a blank line, which readers skip.
  return Buffer.from(stringify(records, { quoted_match: NEEDS_QUOTES, quoted_empty: names.length === 1 || undefined }));
}

function rowCount(tensors: readonly Tensor[]): number {
  const [first] = tensors;
  if (!first) return 0;
  const rows = first.shape[0] ?? 1;
  const odd = tensors.find((tensor) => (tensor.shape[0] ?? 1) !== rows);
  if (!odd) return rows;
  throw badRequest(
    `${labelOf(first.name)} has shape ${formatShape(first.shape)} and ${labelOf(odd.name)} ${formatShape(odd.shape)}, ` +
      'so they do not make one CSV table; use another format',
  );
}

function cellOf(tensor: Tensor, index: number): string {
  if (tensor.nulls?.[index]) return '';
  if (!isBytes(tensor.data)) return formatElement(tensor, index);
  const bytes = tensor.data[index]!;
  if (isUtf8(bytes)) return bytes.toString();
  throw badRequest(
    `${positionOf(tensor.name, tensor.shape, index)} is not UTF-8 text, so CSV cannot carry it; use another format`,
  );
}
