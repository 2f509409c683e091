import { existsSync, readdirSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import type { Writable } from '../../../codecs/json/write.js';
import { suggest } from '../../../config/problems.js';
import { messageOf, quote } from '../../../core/errors.js';
import type { Signature } from '../../../core/signature.js';
import { formatShape, shapesAgree } from '../../../core/tensor.js';
import type { Draft, DraftModel } from '../draft.js';
import { backendName, modelName } from '../names.js';
import { signatureOfGraph } from './graph.js';
import type { TritonModel, TritonTensor } from './triton-config.js';
import { readTritonModel, versionsIn } from './triton-config.js';
import { pipelineOfEnsemble } from './triton-ensemble.js';

function isModelFolder(folder: string): boolean {
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory()) return false;
  const hasModel = (version: string) => readdirSync(join(folder, version)).some((name) => name.startsWith('model.'));
  return existsSync(join(folder, 'config.pbtxt')) || versionsIn(folder).some(hasModel);
}

/** A Triton model repository and the names in it, where `folder` is one or is one of its models. */
export function repositoryAt(folder: string): { root: string; names: string[] } | undefined {
  if (isModelFolder(folder)) return { root: dirname(folder), names: [basename(folder)] };
  const names = readdirSync(folder).filter((name) => !name.startsWith('.') && isModelFolder(join(folder, name)));
  return names.length > 0 ? { root: folder, names: names.sort() } : undefined;
}

/** Adds these models, and those that their steps call. It throws with all that cannot be honoured. */
export async function addRepository(draft: Draft, root: string, wanted: readonly string[]): Promise<void> {
  const problems: string[] = [];
  const trying = async (work: () => unknown): Promise<void> => {
    try {
      await work();
    } catch (error) {
      problems.push(messageOf(error));
    }
  };
  const models = new Map<string, TritonModel>();
  const needed = new Set(wanted);
  for (const name of needed) {
    await trying(() => {
      const model = readTritonModel(join(root, name));
      for (const { field, model: other } of model.steps ?? []) {
        if (!isModelFolder(join(root, other))) throw field.error(`the repository has no model ${quote(other)}`);
        needed.add(other);
      }
      models.set(name, model);
    });
  }

  const names = new Map<string, string>();
  for (const name of models.keys()) {
    names.set(
      name,
      modelName({ ...draft, models: [...draft.models, ...Array.from(names.values(), (name) => ({ name }))] }, name),
    );
  }
  const added = [...names.values()].map((name): DraftModel => ({ name }));
  draft.models.push(...added);
  for (const [at, model] of [...models.values()].entries()) {
    if (model.steps?.some((step) => !models.has(step.model))) continue;
    await trying(async () => {
      const pipeline = model.steps && pipelineOfEnsemble(model, models, (other) => names.get(other)!);
      await addVersions(draft, added[at]!, model, pipeline);
    });
  }
  if (problems.length > 0) {
    throw new Error(
      [...problems, 'To take only some models of the repository, name each with --model NAME.'].join('\n'),
    );
  }
}

/** The highest version has the model's name, and hands the callers of each other one to a model of its own. */
async function addVersions(draft: Draft, first: DraftModel, model: TritonModel, pipeline: Writable | undefined) {
  const versions: Record<string, string> = {};
  for (const [at, { version, graph }] of model.versions.entries()) {
    const own: DraftModel = at === 0 ? first : { name: modelName(draft, `${first.name}-v${version}`) };
    if (at > 0) draft.models.push(own);
    if (at > 0) versions[version] = own.name;
    const listed = model.outputs.map(({ name }) => name);
    let hasMore = false;
    if (!pipeline) {
      const signature = await signatureOfGraph(graph);
      checkAgainst(signature, model, graph);
      hasMore = listed.length > 0 && signature.outputs.length > listed.length;
      own.backend = backendName(draft, own.name);
      draft.backends.push({ name: own.backend, settings: { type: 'onnx', path: graph, ...model.backendKeys } });
    }
    const specs = (tensors: readonly TritonTensor[], keys: (tensor: TritonTensor) => object) =>
      tensors.length === 0
        ? undefined
        : tensors.map((tensor) => {
            const { name, datatype, shape, reshape } = tensor;
            return { name, datatype, shape, reshape, ...keys(tensor) };
          });
    own.settings = {
      version: version === '1' ? undefined : version,
      versions: at === 0 && model.versions.length > 1 ? versions : undefined,
      inputs: specs(model.inputs, ({ optional }) => ({ optional })),
      outputs: specs(model.outputs, ({ labelFile }) => ({ labelFile, rowAxis: model.hasRows ? 0 : undefined })),
      defaultOutputs: hasMore ? listed : undefined,
      pipeline,
      ...model.modelKeys,
    };
  }
  first.notes = model.warnings;
}

function checkAgainst(signature: Signature, model: TritonModel, graph: string): void {
  for (const kind of ['inputs', 'outputs'] as const) {
    for (const { field, name, datatype, shape, reshape = shape } of model[kind]) {
      const names = signature[kind].map((spec) => spec.name);
      const own = signature[kind].find((spec) => spec.name === name);
      if (!own) throw field.error(`${graph} has no ${kind.slice(0, -1)} ${quote(name)}${suggest(name, names)}`);
      if (own.datatype === datatype && shapesAgree(own.shape ?? reshape, reshape)) continue;
      const [said, found] = [
        `${datatype} ${formatShape(reshape)}`,
        `${own.datatype} ${formatShape(own.shape ?? reshape)}`,
      ];
      throw field.error(`${quote(name)} is ${said} here, but ${found} in ${graph}`);
    }
  }
}
