import { takesPixels } from '../../codecs/image/layout.js';
import type { Problem } from '../../config/problems.js';
import { suggest } from '../../config/problems.js';
import { commonDatatype } from '../../core/datatype.js';
import { quote } from '../../core/errors.js';
import type { InputSpec, OutputSpec, Signature, TensorSpec } from '../../core/signature.js';
import { formatShape, shapesAgree } from '../../core/tensor.js';

import { declaredRank } from '../binding/inputs.js';
import { namesOf, namesTakenBy } from '../binding/names.js';
import { UNNAMED_OUTPUT } from '../binding/outputs.js';
import { conditionFlaw } from './condition.js';
import type { Plan, Reference, Step } from './plan.js';
import { referencesOf } from './plan.js';
import type { SignatureOf } from './signature.js';
import { inputSpecIn, outputSpecIn, Specs } from './signature.js';

/** What is wrong with a pipeline, as far as its steps' signatures show. Paths start below `pipeline`. */
export function wiringProblems(plan: Plan, signatureOf: SignatureOf, inputs: readonly InputSpec[]): Problem[] {
  const specs = new Specs(plan, signatureOf, inputs);
  const problems: Problem[] = [];
  const report = ({ path }: Reference, message: string) => problems.push({ path, message });
  const steps = [...plan.steps.values()];
  const wires = [...steps.flatMap((step) => step.inputs ?? []), ...plan.outputs];

  for (const reference of [...steps.flatMap(referencesOf), ...plan.outputs.flatMap(({ references }) => references)]) {
    const step = reference.step === undefined ? undefined : plan.steps.get(reference.step)!;
    const signature = step && signatureOf(step);
    if (!signature || signature.advisory || signature.outputs.length === 0) continue;
    if (outputSpecIn(signature, reference.name)) continue;
    const known = signature.outputs.map(({ name }) => name || UNNAMED_OUTPUT);
    report(
      reference,
      `${quote(step.model.name)} has no output ${quote(reference.name)}${suggest(reference.name, known)}`,
    );
  }
  for (const { references } of wires) {
    const first = specs.of(references[0]!);
    for (const other of references.slice(1).filter((reference) => !fits(specs.of(reference), first))) {
      report(other, `this is ${typeOf(specs.of(other))}, but ${references[0]!.text} is ${typeOf(first)}`);
    }
  }
  const paired = [
    ...wires.map(({ references }) => references),
    ...steps.filter(({ isPartial }) => isPartial).map(referencesOf),
  ];
  for (const references of paired) {
    const [loose, rowed] = ['none', 0].map((axis) =>
      references.find((each) => each.step && specs.of(each).rowAxis === axis && !specs.of(each).shared),
    );
    const partner = rowed ?? references.find((each) => !each.step && specs.of(each).rowAxis === 0);
    if (loose && partner)
      report(
        loose,
        `${loose.text} has no entry per row, so its rows cannot be chosen along with those of ${partner.text}`,
      );
  }
  for (const step of steps) {
    problems.push(...inputProblems(step, signatureOf(step), specs));
    const flaw = step.when && conditionFlaw(step.when, specs.of(step.when.value));
    if (flaw) report(step.when!.value, `${step.when!.value.text} ${flaw}`);
  }
  return problems;
}

function inputProblems({ name, model, inputs }: Step, signature: Signature, specs: Specs): Problem[] {
  if (!inputs || signature.inputs.length === 0) return [];
  const at = ['steps', name, 'inputs'];
  const problems: Problem[] = [];
  const isOnly = inputs.length === 1;
  for (const wire of inputs) {
    const wanted = inputSpecIn(signature, wire.name, isOnly);
    if (!wanted && !signature.advisory) {
      const message = `${quote(model.name)} has no input ${quote(wire.name)}${suggest(wire.name, signature.inputs.flatMap(namesTakenBy))}`;
      problems.push({ path: [...at, wire.name], atKey: true, message });
    }
    for (const reference of wanted ? wire.references : []) {
      const given = specs.of(reference);
      if (takes(wanted!, given)) continue;
      const message = `${reference.text} is ${typeOf(given)}, but ${quote(model.name)} takes ${typeOf(wanted!)}`;
      problems.push({ path: reference.path, message });
    }
  }
  const isFed = (spec: InputSpec) =>
    (isOnly && inputSpecIn(signature, inputs[0]!.name, true)?.name === '') ||
    inputs.some((wire) => inputSpecIn(signature, wire.name, isOnly) === spec) ||
    namesTakenBy(spec).every((each) => inputs.some((wire) => wire.name === each));
  const missing = signature.inputs.filter((spec) => !spec.optional && spec.default === undefined && !isFed(spec));
  if (missing.length === 0 || problems.length > 0 || signature.advisory) return problems;
  return [{ path: at, atKey: true, message: `${quote(model.name)} also needs ${namesOf(missing)}` }];
}

/** A number of one type may be a valid one of another, which only its value can tell. */
function fits(given: TensorSpec, wanted: TensorSpec): boolean {
  const areOfAKind = !given.datatype || !wanted.datatype || commonDatatype([given.datatype, wanted.datatype]);
  if (!areOfAKind || !given.shape || !wanted.shape) return Boolean(areOfAKind);
  const couldBeColumn = given.shape.length === 2 && given.shape[1] === -1 && wanted.shape.length === 1;
  return couldBeColumn || shapesAgree(declaredRank(given.shape, wanted), wanted.shape);
}

function takes(wanted: InputSpec, given: OutputSpec): boolean {
  const mayBeFile = given.datatype === 'BYTES' && (wanted.decodesFiles || takesPixels(wanted));
  return mayBeFile || wanted.contentType === 'pd_json' || fits(given, wanted);
}

function typeOf({ datatype, shape }: TensorSpec): string {
  return [datatype, shape && formatShape(shape)].filter(Boolean).join(' ');
}
