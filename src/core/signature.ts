import type { Datatype } from './datatype.js';

/** What is known about one input or output. Whatever is absent is not checked. */
export interface TensorSpec {
  readonly name: string;
  readonly datatype?: Datatype;
  /** -1 is a dimension of any size. A leading -1 is the batch axis. */
  readonly shape?: readonly number[];
  /** The backend's shape for it, where callers see another. */
  readonly reshape?: readonly number[];
  /** MLServer's codec for it: `np`, `str`, `base64`, `datetime` or `pd_json`. */
  readonly contentType?: string;
}

export interface InputSpec extends TensorSpec {
  readonly optional?: boolean;
  /** The backend's name for it, where the config renames it. */
  readonly from?: string;
  /** As JSON text: what each row holds where a caller leaves it out, or leaves out one of its `columns`. */
  readonly default?: string;
  /** It takes numbers, and its model has its own way to make those of a file. */
  readonly decodesFiles?: boolean;
  /** The table columns that make up this matrix, in order. */
  readonly columns?: readonly string[] | 'as-sent';
}

export interface OutputSpec extends TensorSpec {
  /** The backend's name for it, where the config renames it. */
  readonly from?: string;
  /** It does not depend on the rows, so every member of a batch gets all of it. */
  readonly shared?: boolean;
  /** The axis with an entry per row, where the config, the graph or the server vouches for that. */
  readonly rowAxis?: number | 'none';
  /** A pipeline may have no value for some rows, which are then null. */
  readonly sparse?: boolean;
  /** The names of the classes along its last axis, as the model itself has them. */
  readonly labels?: readonly (string | undefined)[];
  /** Where it holds logits: what makes probabilities of them. */
  readonly activation?: Activation;
}

export const ACTIVATIONS = ['softmax', 'sigmoid', 'none'] as const;
export type Activation = (typeof ACTIVATIONS)[number];

export const TEXT_TASKS = ['embed', 'rerank', 'classify'] as const;
export type TextTask = (typeof TEXT_TASKS)[number];

/** What a model takes and gives. An empty list means that nothing is known, not that there is nothing. */
export interface Signature {
  readonly inputs: readonly InputSpec[];
  readonly outputs: readonly OutputSpec[];
  /** The inputs are the columns of one table. */
  readonly table?: boolean;
  /** The most rows that the backend takes in one call. */
  readonly maxRows?: number;
  /** The backend takes a lone input under any name. */
  readonly anyName?: boolean;
  /** The server hands a model whatever it is sent, so this only describes. */
  readonly advisory?: boolean;
  /** A caller that names no outputs may not get them all. */
  readonly withholds?: boolean;
  /** The backend lists its inputs in no order of its own. */
  readonly unordered?: boolean;
  /** What becomes of a column that the model does not take. By default, what the caller's protocol does. */
  readonly extraColumns?: 'refuse' | 'ignore';
  /** It is a text model, which takes the parameters of one. */
  readonly task?: TextTask;
  /** It quantises as it runs, by one scale for a whole call, so a row's answer moves with the other rows. */
  readonly sharesScale?: boolean;
  /** The model keeps state between the calls of a sequence. */
  readonly sequences?: boolean;
  /** Every signature that a TF Serving model has, by name. */
  readonly named?: Readonly<Record<string, Signature & { readonly method?: string }>>;
  /** The nodes of a Seldon graph, by name. */
  readonly nodes?: Readonly<Record<string, Signature>>;
  /** The layout that the backend needs, where it takes only one. */
  readonly form?: string;
  readonly versions?: readonly string[];
  readonly platform?: string;
  /** The V2 server's own name and extensions. */
  readonly server?: { readonly name: string; readonly extensions: readonly string[] };
}

/** The backend's name for an input or an output. */
export function sourceOf({ name, from }: InputSpec | OutputSpec): string {
  return from ?? name;
}

export const NO_SIGNATURE: Signature = { inputs: [], outputs: [] };

/** Picks one of a model's signatures. */
export interface Selector {
  readonly version?: string;
  /** TF Serving's name for a version. */
  readonly label?: string;
  /** TF Serving's `signature_name`, unless it is the default. */
  readonly signatureName?: string;
}
