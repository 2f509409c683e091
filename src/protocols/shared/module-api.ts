import type { Datatype, NumericData, NumericDatatype } from '../../core/datatype.js';

// What a module of `type: js` deals in. The package exports these types.

/** A tensor as a module gets it: flat, in row-major order. FP16 and BF16 values come in a Float32Array. */
export type ModuleTensor = { readonly shape: readonly number[] } & (
  | { readonly datatype: 'BYTES'; readonly data: readonly Uint8Array[] }
  | { readonly datatype: NumericDatatype; readonly data: NumericData }
);

type Element = number | bigint | boolean | string | Uint8Array;

/** A typed array, or a list that may be nested. */
export type ModuleData = NumericData | readonly (Element | ModuleData)[];

/** A tensor as a module may give it. What is left out follows from the declared output, or else from the data. */
export type ModuleValue =
  ModuleData | { readonly datatype?: Datatype; readonly shape?: readonly number[]; readonly data: ModuleData };

/** An entry of the module's exported `inputs` or `outputs`. */
export interface ModuleSpec {
  readonly name: string;
  readonly datatype: Datatype;
  /** -1 is any size, and a leading -1 is the batch axis. */
  readonly shape: readonly number[];
  /** For an input. */
  readonly optional?: boolean;
  /** For an output: the axis with an entry per row, or `none`, as for a detector's finds. */
  readonly rowAxis?: number | 'none';
}

export interface ModuleContext {
  /** Runs another model of the config. If that fails, it rejects with an error that has the HTTP `status`. */
  call(model: string, inputs: Readonly<Record<string, ModuleValue>>): Promise<Record<string, ModuleTensor>>;
}

/** The module's default export. An error with `status: 400` blames the input, and any other the model. */
export type ModuleFunction = (
  inputs: Record<string, ModuleTensor>,
  context: ModuleContext,
) => Record<string, ModuleValue> | Promise<Record<string, ModuleValue>>;
