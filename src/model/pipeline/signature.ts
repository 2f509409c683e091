import { commonDatatype } from '../../core/datatype.js';
import type { InputSpec, OutputSpec, Signature } from '../../core/signature.js';
import { isColumn } from '../../core/table.js';
import { UNNAMED_OUTPUT } from '../binding/outputs.js';
import type { Plan, Reference, Step, Wire } from './plan.js';

// A pipeline's signature follows from those of its steps.

export type SignatureOf = (step: Step) => Signature;

export function deriveSignature(plan: Plan, signatureOf: SignatureOf): Signature {
  const inputs = inputsOf(plan, signatureOf);
  const specs = new Specs(plan, signatureOf, inputs);
  const areColumns = inputs.length > 1 && inputs.every(({ shape, columns }) => shape && isColumn(shape) && !columns);
  const signatures = [...plan.steps.values()].map(signatureOf);
  return {
    inputs,
    outputs: plan.outputs.map((wire) => specs.ofWire(wire)),
    table: areColumns || undefined,
    anyName: true,
    sequences: signatures.some(({ sequences }) => sequences) || undefined,
    platform: 'ensemble',
  };
}

/** What a step's model says of the input, or of the column, that is given this name. */
export function inputSpecIn(
  { inputs, anyName, table }: Signature,
  name: string,
  isOnly: boolean,
): InputSpec | undefined {
  const own = inputs.find((spec) => spec.name === name);
  if (own) return own;
  const matrix = inputs.find(({ columns }) => typeof columns === 'object' && columns.includes(name));
  if (matrix) return { name, datatype: matrix.datatype, shape: [-1], default: matrix.default };
  // A matrix without a name is split into a table by position.
  if (isOnly && table && inputs.length > 1) return { name: '', shape: [-1, inputs.length] };
  return isOnly && inputs.length === 1 && (anyName || inputs[0]!.name === '') ? inputs[0] : undefined;
}

export function outputSpecIn({ outputs }: Signature, name: string): OutputSpec | undefined {
  return outputs.find((spec) => (spec.name || UNNAMED_OUTPUT) === name);
}

/** Empty where a step takes whatever the caller sends. */
function inputsOf({ steps, outputs }: Plan, signatureOf: SignatureOf): InputSpec[] {
  const uses: InputSpec[] = [];
  const use = ({ references }: Wire, spec?: InputSpec) =>
    uses.push(...references.filter(({ step }) => !step).map(({ name }) => ({ ...spec, name })));
  for (const step of steps.values()) {
    const signature = signatureOf(step);
    if (!step.inputs && signature.inputs.length === 0) return [];
    if (!step.inputs) uses.push(...signature.inputs);
    for (const wire of step.inputs ?? []) use(wire, inputSpecIn(signature, wire.name, step.inputs!.length === 1));
    if (step.when) use({ name: '', references: [step.when.value] });
  }
  for (const wire of outputs) use(wire);

  // An input that has no name is the pipeline's only one, whatever the other steps call that.
  const named = [...new Set(uses.map(({ name }) => name))].filter((name) => name !== '');
  const nameOf = ({ name }: InputSpec) => (name === '' && named.length === 1 ? named[0]! : name);
  return [...new Set(uses.map(nameOf))].map((name) =>
    sharedInput(
      name,
      uses.filter((spec) => nameOf(spec) === name),
    ),
  );
}

function sharedInput(name: string, uses: readonly InputSpec[]): InputSpec {
  const optional = uses.every((spec) => spec.optional || spec.default !== undefined) || undefined;
  // Each model decodes a file in its own way, so the pipeline has to pass that on as it is.
  if (uses.some(({ decodesFiles }) => decodesFiles)) return { name, datatype: 'BYTES', shape: [-1], optional };
  const first = <Key extends keyof InputSpec>(key: Key) => uses.find((spec) => spec[key] !== undefined)?.[key];
  const fallback = uses.every((spec) => spec.default === uses[0]!.default) ? uses[0]!.default : undefined;
  return {
    name,
    datatype: commonDatatype(uses.map(({ datatype }) => datatype)),
    shape: first('shape'),
    contentType: first('contentType'),
    columns: first('columns'),
    default: fallback,
    optional: fallback === undefined ? optional : undefined,
  };
}

/** What is known of each tensor within a pipeline. A `rowAxis` here is one of the rows of the pipeline's request. */
export class Specs {
  readonly #rows = new Map<Step, OutputSpec['rowAxis']>();

  constructor(
    private readonly plan: Plan,
    private readonly signatureOf: SignatureOf,
    private readonly inputs: readonly InputSpec[],
  ) {}

  of({ step: from, name }: Reference): OutputSpec {
    if (from === undefined) {
      const { datatype, shape, contentType } = this.inputs.find((spec) => spec.name === name) ?? {};
      return { name, datatype, shape, contentType, rowAxis: (shape?.[0] ?? -1) === -1 ? 0 : 'none' };
    }
    const step = this.plan.steps.get(from)!;
    const { from: _from, reshape: _reshape, ...spec } = outputSpecIn(this.signatureOf(step), name) ?? { name };
    const rows = this.#rowsOf(step);
    if (!step.isPartial) return { ...spec, rowAxis: rows === 0 || spec.rowAxis === 'none' ? spec.rowAxis : rows };
    // Its answer is laid out by row, which changes any output that was not.
    const isPlain = !spec.shared && !spec.rowAxis;
    return { ...(isPlain ? spec : { name }), rowAxis: rows, sparse: true };
  }

  ofWire({ name, references }: Wire): OutputSpec {
    const specs = references.map((reference) => this.of(reference));
    return {
      ...specs[0]!,
      name,
      datatype: commonDatatype(specs.map(({ datatype }) => datatype)),
      sparse: specs.every(({ sparse }) => sparse) || undefined,
      shape: specs.find(({ shape }) => shape)?.shape,
      rowAxis: specs.find(({ rowAxis }) => rowAxis !== undefined)?.rowAxis,
    };
  }

  /** Whether a step's rows are the pipeline's. Those of a step after a detector are not, even where they are as many. */
  #rowsOf(step: Step): OutputSpec['rowAxis'] {
    if (!this.#rows.has(step)) {
      const fed = (step.inputs ?? []).flatMap(({ references }) => references).map((reference) => this.of(reference));
      const axes = fed.filter(({ shared }) => !shared).map(({ rowAxis }) => rowAxis);
      this.#rows.set(step, !step.inputs || axes.includes(0) ? 0 : axes.includes('none') ? 'none' : undefined);
    }
    return this.#rows.get(step);
  }
}
