import { extname } from 'node:path';

export type Format = 'csv' | 'tsv' | 'jsonl' | 'parquet';

const FORMATS = new Map<string, Format>([
  ['.csv', 'csv'],
  ['.tsv', 'tsv'],
  ['.jsonl', 'jsonl'],
  ['.ndjson', 'jsonl'],
  // Spark's name for JSON Lines.
  ['.json', 'jsonl'],
  ['.parquet', 'parquet'],
  ['.pq', 'parquet'],
]);

export function formatOf(path: string): Format {
  const format = FORMATS.get(extname(path).toLowerCase());
  if (!format) throw new Error(`${path}: the name has to end in .csv, .tsv, .jsonl or .parquet`);
  return format;
}
