import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { quoteAll } from '../../core/errors.js';

/** Where a model folder usually has its graph, best first. */
export const USUAL_GRAPHS = ['onnx/model.onnx', 'model.onnx'];

export const EXPORT_MEND = 'make one with `optimum-cli export onnx --model NAME FOLDER`';

export function graphIn(folder: string, named: string | undefined): string {
  const found = (named === undefined ? USUAL_GRAPHS : [named]).find((name) => existsSync(join(folder, name)));
  if (found !== undefined) return join(folder, found);
  const all = ['', 'onnx']
    .filter((inner) => existsSync(join(folder, inner)))
    .flatMap((inner) => readdirSync(join(folder, inner)).map((name) => join(inner, name)))
    .filter((name) => name.endsWith('.onnx'));
  if (all.length === 1 && named === undefined) return join(folder, all[0]!);
  if (all.length === 0) throw new Error(`the folder has no .onnx file; ${EXPORT_MEND}`);
  throw new Error(`the folder has no ${named ?? 'model.onnx'}; set \`graph\` to one of ${quoteAll(all)}`);
}
