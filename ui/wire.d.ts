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

export interface StepInfo {
  readonly name: string;
  readonly model: string;
  /** The steps that it reads. */
  readonly after: readonly string[];
  readonly when?: string;
}

/** Where a model's calls go. */
export interface RouteInfo {
  readonly backend?: { readonly name: string; readonly type: string };
  readonly split?: readonly { readonly model: string; readonly share: number }[];
  readonly steps?: readonly StepInfo[];
  readonly monitor?: string;
  readonly captured: boolean;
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
  readonly task?: 'embed' | 'rerank' | 'classify';
  /** Without `output`, the names go with whichever has that many scores. */
  readonly classes: readonly { readonly output?: string; readonly names: readonly string[] }[];
  /** The outputs that only a caller who names them gets. */
  readonly withheld: readonly string[];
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
  /** For a body of one row: its values by field, as JSON text. */
  readonly values?: readonly (readonly [field: string, json: string])[];
  readonly curl: string;
  readonly python: string;
}

/** Counters since the gateway started. */
export interface Totals {
  readonly model: string;
  /** Empty for the model's own calls; `by NAME` for those that a side answered, `step NAME`, or `fallback`. */
  readonly part: string;
  readonly failures: number;
  /** How many calls took about each time, in rising order. */
  readonly latency: readonly (readonly [ms: number, count: number])[];
  readonly batches: number;
  readonly batchRows: number;
}

export interface Stats {
  readonly isConfigRejected: boolean;
  readonly totals: readonly Totals[];
}

export interface ShadowReport {
  readonly models: readonly [string, string];
  readonly agree: number;
  readonly disagree: number;
  readonly errors: number;
  readonly outputs: readonly {
    readonly names: readonly [string, string];
    readonly disagree: number;
    readonly largest: number;
    readonly median: number;
    readonly flaw?: string;
    readonly changes: readonly { readonly from: string; readonly to: string; readonly rows: number }[];
  }[];
  readonly worst: readonly {
    readonly id?: string;
    readonly row: number;
    readonly output: string;
    readonly difference: number | null;
  }[];
  readonly causes: readonly { readonly status: number; readonly message: string; readonly rows: number }[];
  readonly latency: readonly { readonly model: string; readonly p50Ms: number; readonly p99Ms: number }[];
}

export interface ModelStatus {
  /** All of this is as one of them sees it. */
  readonly workers: number;
  /** Its replicas, or the models behind it, each with why it is not ready. */
  readonly places: readonly { readonly replica: string; readonly fault?: string }[];
  /** Absent until the batcher has timed a call. */
  readonly batcher?: { readonly fixedMs: number; readonly perRowMs: number; readonly parallelism: number };
  readonly drift?: readonly { readonly output: string; readonly feature: string; readonly value: number }[];
  readonly shadow?: ShadowReport;
}
