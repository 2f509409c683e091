import { z } from 'zod';
import { imageSchema } from '../codecs/image/settings.js';
import { jsonText, type Writable } from '../codecs/json/write.js';
import { audioSchema } from '../codecs/wav.js';
import { DATATYPES } from '../core/datatype.js';
import { count, duration, file, headerName, name, positiveDuration, size } from '../core/units.js';
import { pipelineSchema } from './pipeline-schema.js';
import { captureSchema, monitorSchema } from './records-schema.js';
import { textSchema } from './text-schema.js';

/** `true` for the defaults, `false` for off, or the options. */
function switchable<Options extends z.ZodObject>(options: Options) {
  return z
    .union([z.boolean(), options])
    .transform((value) => (value === false ? undefined : value === true ? options.parse({}) : value))
    .optional();
}

/** Kept as text, in which a number has its spelling even after the settings are copied to a worker process. */
const jsonValue = z.unknown().transform((value, context) => {
  try {
    const text = jsonText(value as Writable);
    JSON.parse(text);
    return text;
  } catch {
    context.addIssue({ code: 'custom', message: 'expected a value that JSON can hold, with no .nan or .inf' });
    return z.NEVER;
  }
});

const tensor = {
  name: name.describe('The name that callers use.'),
  datatype: z.enum(DATATYPES).optional().describe('A V2 datatype.'),
  shape: z.array(z.int().min(-1)).optional().describe('-1 is any size; a leading -1 is the batch axis.'),
  reshape: z.array(z.int().min(-1)).optional().describe("The backend's shape for it, where that is not `shape`."),
  contentType: z.enum(['np', 'str', 'base64', 'datetime', 'pd_json']).optional().describe("MLServer's codec for it."),
};

const input = z.strictObject({
  ...tensor,
  from: name.optional().describe("The backend's name for it, to rename it."),
  default: jsonValue.optional().describe('What each row holds where a caller leaves it out, or one of its `columns`.'),
  optional: z.boolean().optional().describe('Callers may leave it out.'),
  columns: z
    .union([z.array(name).min(1), z.literal('as-sent')], { error: 'expected a list of column names, or as-sent' })
    .optional()
    .describe('The table columns that make up this matrix, in order; `as-sent` trusts the order of JSON keys.'),
});

const output = z.strictObject({
  ...tensor,
  from: name.optional().describe("The backend's name for it, to rename it."),
  rowAxis: z
    .union([z.int().min(0), z.literal('none')], { error: 'expected the number of an axis, or none' })
    .optional()
    .describe('The axis with an entry per row. Without this, the graph or calls of different sizes have to show it.'),
  labelFile: file.optional().describe("Class names for this output alone, in the form of the model's `labels`."),
  shared: z.boolean().optional().describe('It does not depend on the rows, so every caller in a batch gets all of it.'),
});

const padding = z.strictObject({
  values: z.record(z.string(), z.number()).describe('The inputs to pad along dimension 1, each with its pad value.'),
  buckets: z
    .array(count)
    .min(1)
    .default([16, 32, 64, 128, 256, 512])
    .describe('Lengths are rounded up to the next of these. A longer input is not padded.'),
  trim: z
    .array(name)
    .optional()
    .describe('The outputs to cut back along dimension 1. By default, those that prove to follow the length.'),
});

const batching = z.strictObject({
  maxRows: count.default(256).describe("The most rows in one call. The backend's own limit also holds."),
  maxBytes: size.prefault('16MiB').describe('The most tensor bytes in one call.'),
  maxTokens: count.default(8192).describe('For a text model: the most tokens in one call, padding included.'),
  maxWait: duration.prefault('20ms').describe('The longest that a caller is held back while a call could be sent.'),
  targetLatency: positiveDuration.optional().describe('Keep batches small enough to answer within this.'),
  maxInFlight: count.default(256).describe('The most calls at the backend at once.'),
  padding: padding.optional().describe('Pad variable-length inputs so that they share calls.'),
  fixedRows: count.optional().describe('Pad every call to exactly this many rows, for a model that demands it.'),
});

const cache = z.strictObject({
  ttl: positiveDuration.prefault('1m').describe('How long an answer is kept.'),
  maxSize: size.prefault('64MiB').describe('The most bytes kept for this model.'),
});

/** With any of these, every request is bound to the signature, even for a backend of its own protocol. */
const inputKeys = {
  inputs: z.array(input).optional().describe("What it takes. Keys left out are filled from the backend's metadata."),
  extraColumns: z
    .enum(['refuse', 'ignore'])
    .optional()
    .describe("What becomes of a column that it does not take. By default, what the caller's protocol does."),
  sendAs: z.string().optional().describe("The body layout for the backend, such as MLflow's `dataframe_split`."),
  image: imageSchema
    .optional()
    .describe('How an image becomes a tensor. Size, layout and datatype come from the signature.'),
  audio: audioSchema.optional().describe('What a WAV file has to be, for a model that takes its samples.'),
};

/** With any of these, every reply is decoded. */
const outputKeys = {
  sigmoid: z.boolean().default(false).describe('Turn each score into a probability of its own, as for a single logit.'),
  outputs: z.array(output).optional().describe('What it gives, likewise.'),
  defaultOutputs: z.array(name).min(1).optional().describe('The outputs for a caller that names none.'),
  labels: file.optional().describe('Class names: one per line, a JSON list, or a JSON object keyed by index.'),
  topK: count.optional().describe('Answer with the best classes as a ranked label map, except over V2 and TF Serving.'),
};

/** The keys that mean something only for a model with a backend of its own. */
const backendKeys = {
  upstreamModel: name.optional().describe("The backend's name for it, if that differs."),
  text: z
    .union([z.boolean(), textSchema])
    .transform((value) => (value === true ? textSchema.parse({}) : value))
    .optional()
    .describe('Tokenize before the backend and pool after it. On by itself for a folder with a tokenizer.'),
  ...inputKeys,
  ...outputKeys,
  softmax: z
    .boolean()
    .default(false)
    .describe('Turn scores into probabilities along the last axis, before `topK` ranks them.'),
  batching: switchable(batching).describe('Merge concurrent calls. Only for models whose rows are independent.'),
  cache: switchable(cache).describe('Keep answers, and let identical calls in flight share one.'),
};

export const INPUT_KEYS = Object.keys(inputKeys) as (keyof typeof inputKeys)[];
export const OUTPUT_KEYS = Object.keys(outputKeys) as (keyof typeof outputKeys)[];
export const BACKEND_KEYS = Object.keys(backendKeys);

export const modelSchema = z.strictObject({
  backend: name.optional().describe('The backend that runs it. A model has this, `split` or `pipeline`.'),
  version: name.default('1').describe('Its version, for a backend that knows none.'),
  versions: z
    .record(z.string(), name)
    .optional()
    .describe('Its other versions, each with the model that answers the callers who name it.'),
  description: z.string().optional().describe('Shown in the console and the OpenAPI document.'),
  ...backendKeys,
  timeout: positiveDuration.prefault('30s').describe('One deadline over the queue, the call and any retry.'),
  maxQueue: count.default(1000).describe('The most requests held at once, waiting or running. More get a 503.'),
  maxQueueSize: size.prefault('256MiB').describe('The most request bytes held at once.'),
  split: z.record(z.string(), z.number().min(0)).optional().describe('Other models, each with its share of the calls.'),
  stickyHeader: headerName.optional().describe('Calls with one value of this header go to one side of the split.'),
  pipeline: pipelineSchema.optional().describe('Other models, as the steps of one call.'),
  fallback: name.optional().describe('The model that answers when this one gives a 502, 503 or 504.'),
  shadow: z
    .strictObject({
      model: name.describe('Gets a copy of the calls; its answers are only compared.'),
      sample: z.number().min(0).max(1).default(1).describe('The share of calls to copy.'),
      tolerance: z.number().min(0).default(1e-5).describe('Floats agree within this, absolute plus relative.'),
    })
    .optional()
    .describe('Ask another model too, and count how often the two agree.'),
  capture: captureSchema.optional().describe('Record requests and their answers.'),
  monitor: monitorSchema.optional().describe('Show the input rows to a drift or outlier detector.'),
  accepts: z.array(z.string()).optional().describe('The media types that it takes, for a server without metadata.'),
  example: jsonValue
    .optional()
    .describe('One row that succeeds, for `check` and the docs, where no signature gives one.'),
});

export type ModelSettings = z.output<typeof modelSchema>;
export type PaddingSettings = z.output<typeof padding>;
export type CacheSettings = z.output<typeof cache>;
