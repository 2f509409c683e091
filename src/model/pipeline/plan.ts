import type { Path } from '../../config/paths.js';
import type { Comparison, PipelineSettings } from '../../config/pipeline-schema.js';
import { INPUT, REFERENCE } from '../../config/pipeline-schema.js';
import type { Model } from '../model.js';

export interface Reference {
  /** Undefined for the caller's request. */
  readonly step: string | undefined;
  readonly name: string;
  /** As the config has it, and where, below `pipeline`. */
  readonly text: string;
  readonly path: Path;
}

/** A tensor, each row of which comes from the first of the references that has it. */
export interface Wire {
  readonly name: string;
  readonly references: readonly Reference[];
}

export interface Step {
  readonly name: string;
  readonly model: Model;
  readonly version: string | undefined;
  /** Undefined where it takes the pipeline's inputs by their names. */
  readonly inputs: readonly Wire[] | undefined;
  readonly when: (Comparison & { readonly value: Reference }) | undefined;
  /** It may get only some of the rows. */
  readonly isPartial: boolean;
  /** Those of its outputs that are read. */
  readonly read: readonly string[];
}

export interface Plan {
  readonly steps: ReadonlyMap<string, Step>;
  readonly outputs: readonly Wire[];
}

/** The config has been checked, so every step that is named exists, and there are no cycles. */
export function planOf(settings: PipelineSettings, modelOf: (name: string) => Model): Plan {
  const outputs = wiresOf(settings.outputs, ['outputs']);
  const wired = Object.entries(settings.steps).map(([name, { model, version, inputs, when }]) => ({
    name,
    model: modelOf(model),
    version,
    inputs: inputs && wiresOf(inputs, ['steps', name, 'inputs']),
    when:
      typeof when === 'string'
        ? { equals: true, value: referenceOf(when, ['steps', name, 'when']) }
        : when && { ...when, value: referenceOf(when.value, ['steps', name, 'when', 'value']) },
  }));
  const all = [...wired.flatMap(referencesOf), ...outputs.flatMap(({ references }) => references)];

  const steps = new Map<string, Step>();
  const stepOf = (name: string): Step => steps.get(name) ?? add(name);
  const add = (name: string): Step => {
    const own = wired.find((step) => step.name === name)!;
    const isSparse = ({ step: from, name: output }: Reference): boolean => {
      const source = from === undefined ? undefined : stepOf(from);
      return Boolean(
        source?.isPartial || source?.model.known.outputs.some((spec) => spec.name === output && spec.sparse),
      );
    };
    const lacksRows = ({ references }: Wire) => references.every(isSparse);
    const read = [...new Set(all.flatMap((reference) => (reference.step === name ? reference.name : [])))];
    const step = { ...own, read, isPartial: own.when !== undefined || (own.inputs?.some(lacksRows) ?? false) };
    steps.set(name, step);
    return step;
  };
  return { steps: new Map(wired.map(({ name }) => [name, stepOf(name)])), outputs };
}

export function referencesOf({ inputs = [], when }: Pick<Step, 'inputs' | 'when'>): Reference[] {
  return [...inputs.flatMap(({ references }) => references), ...(when ? [when.value] : [])];
}

function wiresOf(sources: PipelineSettings['outputs'], at: Path): Wire[] {
  return Object.entries(sources).map(([name, source]) => ({
    name,
    references:
      typeof source === 'string'
        ? [referenceOf(source, [...at, name])]
        : source.map((text, index) => referenceOf(text, [...at, name, index])),
  }));
}

function referenceOf(text: string, path: Path): Reference {
  const [, step, name] = REFERENCE.exec(text)!;
  return { step: step === INPUT ? undefined : step, name: name!, text, path };
}
