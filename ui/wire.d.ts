// What the console and its routes under /ui/api exchange. Numbers that must stay exact travel as JSON text.

export interface TensorInfo {
  readonly name: string;
  readonly datatype?: string;
  readonly shape?: readonly number[];
  readonly optional?: boolean;
}

export interface ModelSummary {
  readonly name: string;
  readonly ready: boolean;
}

export interface ModelList {
  readonly version: string;
  readonly keyed: boolean;
  readonly models: readonly ModelSummary[];
}

/** Where a model's calls go. */
export interface RouteInfo {
  readonly backend?: { readonly name: string; readonly type: string };
  readonly split?: readonly { readonly model: string; readonly share: number }[];
  readonly fallback?: string;
  readonly shadow?: string;
  readonly batchRows?: number;
  readonly cached: boolean;
}

export interface Field extends TensorInfo {
  /** Its value in the model's example, as JSON text. */
  readonly example?: string;
}

export interface ProtocolInfo {
  readonly name: string;
  readonly title: string;
  readonly path: string;
  readonly uploads: boolean;
}

export interface ModelDetail {
  readonly name: string;
  readonly description?: string;
  readonly route: RouteInfo;
  /** Absent while the backend cannot be asked. */
  readonly signature?: { readonly inputs: readonly TensorInfo[]; readonly outputs: readonly TensorInfo[] };
  /** What the form asks for. A lone field with no name is the whole row. */
  readonly fields: readonly Field[];
  /** The media types that it takes as a file. */
  readonly uploads: readonly string[];
  /** Whether a file is the likelier input. */
  readonly prefersFile: boolean;
  readonly protocols: readonly ProtocolInfo[];
  readonly preferredProtocol: string;
}

/** What the user has entered: a row as JSON text, a whole body, or a file that stays in the browser. */
export type Entry =
  | { readonly row: string }
  | { readonly body: string; readonly contentType: string }
  | { readonly file: string; readonly contentType: string };

export interface Draft {
  readonly protocol: string;
  /** The gateway's root as the browser sees it, with no slash at the end. */
  readonly base: string;
  readonly entry: Entry;
}

export interface Composed {
  readonly path: string;
  readonly contentType: string;
  /** Absent for a file. */
  readonly body?: string;
  readonly curl: string;
  readonly python: string;
}

/** A model's counters since the gateway started. */
export interface Totals {
  readonly requests: number;
  readonly failures: number;
  /** How many requests took at most each number of seconds, in rising order. */
  readonly latency: readonly (readonly [seconds: number, count: number])[];
  readonly batches: number;
  readonly batchRows: number;
}

export type Stats = readonly (readonly [model: string, totals: Totals])[];
