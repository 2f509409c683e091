import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { isNode, LineCounter, parseDocument } from 'yaml';
import { z } from 'zod';
import { valueAt } from '../../../config/paths.js';
import { messageOf } from '../../../core/errors.js';
import type { Signature } from '../../../core/signature.js';
import { readMlmodel } from '../../../protocols/shared/mlmodel.js';
import type { Draft } from '../draft.js';
import { backendName, modelName } from '../names.js';
import { signatureOfGraph } from './graph.js';

const onnxFlavor = z.object({
  data: z.string(),
  providers: z.array(z.string()).nullish(),
  onnx_session_options: z
    .looseObject({
      intra_op_num_threads: z.int().nullish(),
      inter_op_num_threads: z.int().nullish(),
      execution_mode: z.string().nullish(),
    })
    .nullish(),
});

/** Adds the model of a folder that MLflow has saved with its `onnx` flavor. */
export async function addMlflowFolder(draft: Draft, folder: string, wantedName = basename(folder)): Promise<void> {
  const file = join(folder, 'MLmodel');
  const text = readFileSync(file, 'utf8');
  const lineCounter = new LineCounter();
  const document = parseDocument(text, { lineCounter });
  const remark = (path: readonly string[], message: string): string => {
    const node = document.getIn(path, true);
    return `${file}:${lineCounter.linePos(isNode(node) ? (node.range?.[0] ?? 0) : 0).line}: ${message}`;
  };
  let logged: Signature;
  try {
    logged = readMlmodel(text);
  } catch (error) {
    throw new Error(`${file}: ${messageOf(error)}`);
  }
  const at = ['flavors', 'onnx'];
  const flavor = onnxFlavor.safeParse(valueAt(document.toJS(), at)).data;
  if (!flavor) {
    const mend = 'serve it with `mlflow models serve` and give that URL, or save it with `mlflow.onnx`';
    throw new Error(remark(['flavors'], `only the onnx flavor runs in the gateway; ${mend}`));
  }

  const {
    intra_op_num_threads: intra,
    inter_op_num_threads: inter,
    execution_mode: mode,
    ...rest
  } = flavor.onnx_session_options ?? {};
  const notes = Object.keys(rest).map((key) => remark([...at, 'onnx_session_options', key], `${key} is not honoured`));
  if (flavor.providers && !flavor.providers.includes('CPUExecutionProvider'))
    notes.push(remark([...at, 'providers'], 'it runs on the CPU, unless `executionProviders` says otherwise'));
  const path = join(folder, flavor.data);
  const interOpThreads = (mode?.toLowerCase() === 'parallel' && inter) || undefined;
  const backend = backendName(draft, wantedName);
  draft.backends.push({
    name: backend,
    settings: { type: 'onnx', path, intraOpThreads: intra || undefined, interOpThreads },
  });

  // MLflow makes one matrix of a table, in the order of its signature or else of the request.
  const [only, ...others] = (await signatureOfGraph(path)).inputs;
  const names = logged.table ? logged.inputs.map(({ name }) => name) : [];
  const columns = names.length > 0 && !names.includes('') ? names : 'as-sent';
  const width = others.length === 0 && only?.shape?.length === 2 ? only.shape[1]! : undefined;
  if (width !== undefined && width > 0 && names.length > 0 && names.length !== width)
    throw new Error(remark(['signature', 'inputs'], `there are ${names.length} columns, but the graph takes ${width}`));
  if (width !== undefined && columns === 'as-sent' && !logged.inputs[0]?.shape?.[1])
    notes.push(
      remark(at, "no signature names the columns, so a table's go in the order sent; `inputs[].columns` can list them"),
    );
  const inputs = width === undefined ? undefined : [{ name: only!.name, columns }];
  draft.models.push({ name: modelName(draft, wantedName), backend, settings: { inputs }, notes });
}
