import type { InferResponse } from '../../core/inference.js';
import { JSON_ROWS, type Tensor } from '../../core/tensor.js';
import { inferTensor, parseRows, pivotRecords } from './to-tensor.js';

/**
 * Types a reply that its backend left as row text. Objects with the same keys become an output per key, and
 * whatever is ragged, mixed or free-form stays JSON rows.
 */
export function typeRows(response: InferResponse): InferResponse {
  const { outputs } = response;
  if (!outputs.some(isRowText)) return response;
  const rows = outputs.map((output) => (isRowText(output) ? parseRows(output) : undefined));
  const [only] = rows;
  const columns = outputs.length === 1 && outputs[0]!.name === '' && Array.isArray(only) && pivotRecords(only);
  if (columns && columns.length > 0) return { ...response, outputs: columns, table: true };
  const typed = outputs.map((output, at) => (isRowText(output) ? inferTensor(output.name, rows[at]!) : output));
  return { ...response, outputs: typed };
}

/** A V2 server's own JSON cells carry parameters, and are typed as BYTES on purpose. */
function isRowText({ mediaType, parameters, untyped }: Tensor): boolean {
  return mediaType === JSON_ROWS && !parameters && !untyped;
}
