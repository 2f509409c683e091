import type { Writable } from '../../../codecs/json/write.js';
import { INPUT } from '../../../config/pipeline-schema.js';
import { suggest } from '../../../config/problems.js';
import { quote } from '../../../core/errors.js';
import { unique } from '../names.js';
import type { Field } from './pbtxt.js';
import type { TritonModel, TritonStep } from './triton-config.js';

/** An ensemble's steps and outputs as a `pipeline`. `nameOf` gives the config's name for a model of the repository. */
export function pipelineOfEnsemble(
  ensemble: TritonModel,
  models: ReadonlyMap<string, TritonModel>,
  nameOf: (model: string) => string,
): Writable {
  const names: { name: string }[] = [{ name: INPUT }];
  const sources = new Map(ensemble.inputs.map(({ name }) => [name, `${INPUT}.${name}`]));
  const steps = ensemble.steps!.map((step) => {
    const name = unique(step.model.replace(/[^\w-]/g, '-').replace(/^(?![A-Za-z_])/, '_'), 'step', names);
    names.push({ name });
    for (const [own, shared] of step.outputs) {
      if (sources.has(shared.text)) throw shared.error(`the tensor ${quote(shared.text)} is written twice`);
      sources.set(shared.text, `${name}.${own.text}`);
    }
    checkStep(step, models.get(step.model)!);
    return { ...step, name };
  });
  const sourceOf = (tensor: string, field: Field): string => {
    const source = sources.get(tensor);
    if (source) return source;
    throw field.error(`no step and no input gives ${quote(tensor)}${suggest(tensor, [...sources.keys()])}`);
  };
  const written = steps.map(({ name, model, version, inputs }) => {
    const wired = inputs.map(([own, shared]) => [own.text, sourceOf(shared.text, shared)] as const);
    return [name, { model: nameOf(model), version, inputs: Object.fromEntries(wired) }] as const;
  });
  return {
    steps: Object.fromEntries(written),
    outputs: Object.fromEntries(ensemble.outputs.map(({ name, field }) => [name, sourceOf(name, field)])),
  };
}

function checkStep(step: TritonStep, model: TritonModel): void {
  if (step.version !== undefined && !model.versions.some(({ version }) => version === step.version))
    throw step.field.error(`${quote(model.name)} does not serve version ${step.version}`);
  for (const kind of ['inputs', 'outputs'] as const) {
    const known = model[kind].map(({ name }) => name);
    const [odd] = step[kind].find(([own]) => known.length > 0 && !known.includes(own.text)) ?? [];
    if (odd)
      throw odd.error(`${quote(model.name)} has no ${kind.slice(0, -1)} ${quote(odd.text)}${suggest(odd.text, known)}`);
  }
}
