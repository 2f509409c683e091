import { INPUT } from '../../config/pipeline-schema.js';
import { Cancellation } from '../../core/cancellation.js';
import { badRequest, GatewayError, quote, toGatewayError } from '../../core/errors.js';
import type { InferRequest, InferResponse, Payload } from '../../core/inference.js';
import { ownRequest } from '../../core/inference.js';
import { TooHeavy } from '../../core/memory/budget.js';
import type { Context } from '../../core/service.js';
import { nestedContext } from '../../core/service.js';
import type { Signature, TensorSpec } from '../../core/signature.js';
import { sourceOf } from '../../core/signature.js';
import type { Tensor } from '../../core/tensor.js';
import { totalSize } from '../../core/tensor.js';
import { isRowInput } from '../batching/key.js';
import { namesOf } from '../binding/names.js';
import type { StepObserver } from '../observers.js';
import { conditionFlaw, testOf } from './condition.js';
import type { Plan, Reference, Step, Wire } from './plan.js';
import { inputSpecIn, outputSpecIn } from './signature.js';
import type { Value } from './values.js';
import { firstOfEach, miswired, rowsIn, rowsInAll, rowsOfValue, totalOf, withNulls, withoutNulls } from './values.js';

const CALLED_OFF = new GatewayError('cancelled', 'another step has failed', { interrupted: true });

/** What came of a step. */
interface Result extends Pick<Value, 'rows'> {
  /** Absent where no row was for it. */
  readonly outputs?: readonly Tensor[];
  readonly signature?: Signature;
  /** Set where it may have got only some of this many rows. */
  readonly total?: number;
}

/** One request's way through a pipeline. */
export class PipelineRun {
  readonly #results = new Map<string, Promise<Result>>();
  readonly #cancellation = new Cancellation();
  #failure: unknown;
  #tokens: number | undefined;

  constructor(
    private readonly plan: Plan,
    private readonly observers: ReadonlyMap<string, StepObserver>,
    private readonly request: InferRequest,
    private readonly context: Context,
  ) {}

  /** Only the steps that the wanted outputs depend on are run. */
  async answer(): Promise<InferResponse> {
    const { plan, request, context } = this;
    context.trace.steps = [];
    context.cancellation.onCancel((reason) => this.#cancellation.cancel(reason));
    const wires = request.outputs?.length
      ? request.outputs.map(({ name }) => plan.outputs.find((wire) => wire.name === name)!)
      : plan.outputs;
    try {
      const outputs = await Promise.all(
        wires.map(async (wire) => {
          const spec = request.signature.outputs.find((each) => sourceOf(each) === wire.name);
          const value = await this.#wire(wire, spec);
          if (!value) throw badRequest(`the output ${quote(wire.name)} needs ${wire.references[0]!.text}; send it`);
          return { ...withNulls(value, spec), name: wire.name };
        }),
      );
      return { outputs, tokens: this.#tokens };
    } catch (error) {
      throw this.#fail(error);
    }
  }

  /** The first failure calls off the other steps, and is the one that the caller hears of. */
  #fail(error: unknown): unknown {
    this.#failure ??= error;
    this.#cancellation.cancel(CALLED_OFF);
    return this.#failure;
  }

  /** Undefined for an input that the caller has left out. */
  async #wire({ references }: Wire, spec?: TensorSpec): Promise<Value | undefined> {
    const values = await Promise.all(references.map((reference) => this.#value(reference)));
    const given = values.filter((value) => value !== undefined);
    return given.length === 0 ? undefined : firstOfEach(given, spec);
  }

  async #value({ step, name, text: label }: Reference): Promise<Value | undefined> {
    if (step === undefined) return this.#input(this.request.inputs.findIndex((input) => input.name === name));
    if (!this.#results.has(step)) this.#results.set(step, this.#step(this.plan.steps.get(step)!));
    const { outputs, signature, rows, total } = await this.#results.get(step)!;
    if (!outputs) return { label, tensor: undefined, total, rows };
    const tensor = outputs.find((output) => output.name === name);
    if (!tensor) throw miswired(`the step ${quote(step)} gave no output ${quote(name)}, only ${namesOf(outputs)}`);
    const { shared, rowAxis, sparse } = outputSpecIn(signature!, name) ?? {};
    if (total !== undefined && tensor.shape[0] !== (rows?.length ?? total))
      throw miswired(`${label} does not have an entry per row`);
    const value = {
      label,
      tensor,
      rows,
      total: total ?? (shared || Number(rowAxis) > 0 ? undefined : tensor.shape[0]),
    };
    return sparse ? withoutNulls(value) : value;
  }

  #input(index: number): Value | undefined {
    const tensor = this.request.inputs[index];
    const total = tensor && isRowInput(this.request, index, tensor) ? tensor.shape[0] : undefined;
    return tensor && { label: `${INPUT}.${tensor.name}`, tensor, total };
  }

  async #step(step: Step): Promise<Result> {
    const { inputs: wires, when } = step;
    const [wired, gate] = await Promise.all([
      wires && Promise.all(wires.map((wire) => this.#wire(wire))),
      when && this.#value(when.value),
    ]);
    try {
      const signature = await step.model.signature({ version: step.version });
      const fed =
        wired?.flatMap((value, at) => (value ? [[wires![at]!.name, value] as const] : [])) ?? this.#sent(signature);
      const values = fed.map(([, value]) => value);
      if (!step.isPartial) {
        const inputs = fed.map(([name, { tensor }]) => ({ ...tensor!, name }));
        return { signature, outputs: await this.#call(step, signature, inputs) };
      }
      if (when && !gate) throw badRequest(`its condition needs ${when.value.text}; send it`);
      const total = totalOf(gate ? [gate, ...values] : values);
      const rows = rowsInAll(gate ? chosenRows(when!, gate) : [...Array(total).keys()], values);
      if (rows.length === 0) return { total, rows };
      const inputs = fed.map(([name, value]) => ({ ...rowsOfValue(value, rows), name }));
      return {
        signature,
        total,
        rows: rows.length < total ? rows : undefined,
        outputs: await this.#call(step, signature, inputs),
      };
    } catch (error) {
      throw this.#fail(error instanceof GatewayError ? inStep(error, step) : error);
    }
  }

  /** The caller's own inputs, as far as a model takes them. */
  #sent({ inputs: specs }: Signature): (readonly [string, Value])[] {
    const takesAll = specs.every(({ name }) => name === '');
    return this.request.inputs.flatMap(({ name }, at) =>
      takesAll || specs.some((spec) => spec.name === name) ? [[name, this.#input(at)!] as const] : [],
    );
  }

  async #call(step: Step, signature: Signature, inputs: readonly Tensor[]): Promise<readonly Tensor[]> {
    const { request, context } = this;
    if (this.#cancellation.reason) throw this.#cancellation.reason;
    const isUnnamed = inputs.length === 1 && inputSpecIn(signature, inputs[0]!.name, true)?.name === '';
    const areColumns = inputs.length > 1 && inputs.every(({ shape }) => shape.length === 1);
    const payload: Payload = {
      inputs: isUnnamed ? [{ ...inputs[0]!, name: '' }] : inputs,
      table:
        signature.inputs.length > 0 ? undefined : step.inputs ? (areColumns ? 'ordered' : undefined) : request.table,
      // Naming outputs would keep the call from sharing a batch with those of callers who name none.
      outputs: signature.advisory || signature.withholds ? step.read.map((name) => ({ name })) : undefined,
      parameters: step.model.traits.parameters ? request.parameters : undefined,
      byRow: step.isPartial ? 'always' : undefined,
    };
    const own = nestedContext(context, this.#cancellation);
    const end = this.observers.get(step.name)!(inputs[0]?.shape[0] ?? 1, context.trace, own.trace);
    let response: InferResponse;
    try {
      response = await step.model.service(ownRequest(payload, step, request.session), own);
    } catch (error) {
      end(error instanceof TooHeavy ? CALLED_OFF.status : toGatewayError(error).status);
      throw error;
    }
    end(200);
    // A step has had its effect, so the request can no longer start over on the other thread.
    context.memory.allowance = Infinity;
    context.memory.take(totalSize(response.outputs));
    if (response.tokens !== undefined) this.#tokens = (this.#tokens ?? 0) + response.tokens;
    return response.outputs;
  }
}

function chosenRows(when: NonNullable<Step['when']>, gate: Value): readonly number[] {
  if (!gate.tensor) return [];
  const flaw = gate.total === undefined ? 'has no rows to choose from' : conditionFlaw(when, gate.tensor);
  if (flaw) throw (when.value.step ? miswired : badRequest)(`${gate.label} ${flaw}`);
  const holds = testOf(when, gate.tensor);
  return rowsIn(gate).filter((_, at) => holds(at));
}

export function inStep(error: GatewayError, { name }: Step): GatewayError {
  return error.with(`step ${quote(name)}: ${error.message}`, { cause: error.cause });
}
