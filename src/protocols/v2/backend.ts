import { basename } from 'node:path/posix';
import { z } from 'zod';
import { labelAt, objectAt, optional } from '../../codecs/json/fields.js';
import { writeJson } from '../../codecs/json/write.js';
import { isFloat } from '../../core/datatype.js';
import { badRequest } from '../../core/errors.js';
import type { InferRequest } from '../../core/inference.js';
import type { HttpRequest } from '../../core/message.js';
import type { Selector } from '../../core/signature.js';
import { numberAt, positionOf, type Tensor } from '../../core/tensor.js';
import type { Backend } from '../http.js';
import { failureOf } from '../shared/http/failure.js';
import { isEventStream } from '../shared/http/messages.js';
import { readMetadata } from '../shared/http/metadata.js';
import { toResponse, wireInputs, wireParameters, withParameter } from '../shared/v2/payload.js';
import { isKserve, isMlserver, offersBinary } from '../shared/v2/servers.js';
import { JSON_LENGTH_HEADER, readTensors, splitBody } from '../shared/v2/tensors.js';
import { writeBody } from './body.js';
import { toSignature } from './metadata.js';
import { V2_TRAITS } from './traits.js';

const codec = z.object({ content_type: z.string().nullish() }).nullish();
const tensors = z
  .array(z.object({ name: z.string(), datatype: z.string(), shape: z.array(z.int()).optional(), parameters: codec }))
  .nullish()
  .transform((list) =>
    (list ?? []).map(({ parameters, ...tensor }) => ({
      ...tensor,
      contentType: parameters?.content_type ?? undefined,
    })),
  );
const serverMetadata = z.object({ name: z.string(), extensions: z.array(z.string()).catch([]) });
const modelMetadata = z.object({
  versions: z.array(z.coerce.string()).nullish(),
  platform: z.string().nullish(),
  parameters: codec,
  inputs: tensors,
  outputs: tensors,
});
const modelConfig = z.object({
  max_batch_size: z.int().min(0).optional(),
  sequence_batching: z.object({}).optional(),
  input: z.array(z.object({ name: z.string(), optional: z.boolean().optional() })).optional(),
});

/** Words that mark something in a body which the gateway has to route by or refuse. An escaped letter may hide one. */
const NEVER_RELAYED = ['sequence_id', 'shared_memory', '\\u005', '\\u006', '\\u007'];
/** Those that mark something which it may be able to repair or convert. */
const BETTER_READ = ['classification', '"BYTES"', 'FP16"', 'BF16"'];

function modelPath(model: string, { version }: Selector): string {
  const base = `/v2/models/${encodeURIComponent(model)}`;
  return version === undefined ? base : `${base}/versions/${encodeURIComponent(version)}`;
}

export const v2Backend: Backend = {
  ...V2_TRAITS,
  control: (model, { action, parameters }) => ({
    path: `/v2/repository/models/${encodeURIComponent(model)}/${action}`,
    headers: { 'content-type': 'application/json' },
    body: writeJson({ parameters }),
  }),
  operations: ['predict', 'relay'],
  relayHeaders: /^inference-header-content-length$/,
  isStream: isEventStream,
  path: (request) =>
    `${modelPath(request.model, request)}/${request.operation === 'relay' ? basename(request.relay!.path) : 'infer'}`,
  keepsNull: (datatype, signature) => datatype === 'BYTES' && isMlserver(signature),

  relays(message, signature, renamed) {
    const binary = offersBinary(signature) || isKserve(signature);
    if (mentions(message, NEVER_RELAYED) || (!binary && message.headers[JSON_LENGTH_HEADER] !== undefined))
      return 'never';
    // The reply names the model, so under another name it is better rewritten.
    return renamed || mentions(message, binary ? BETTER_READ : [...BETTER_READ, 'binary_data'])
      ? 'ifUnbound'
      : 'freely';
  },

  encode(request) {
    const { signature } = request;
    const inputs = wireInputs(request);
    if (isMlserver(signature)) inputs.forEach(refuseInfinity);
    // KServe neither reads nor writes FP16 as JSON.
    const binary = ({ datatype }: { readonly datatype?: string }): boolean =>
      offersBinary(signature) || (datatype === 'FP16' && isKserve(signature));
    const asked = wanted(request, [...inputs, ...signature.outputs].some(binary));
    return writeBody(inputs, (entries) => ({ id: request.id, inputs: entries, ...asked }), {
      binary,
      nonFinite: isMlserver(signature) ? 'null' : 'bare',
    });
  },

  decode(reply) {
    const body = splitBody(reply);
    const { json } = body;
    return toResponse(
      optional(labelAt, json.get('id'), '"id"'),
      optional(labelAt, json.get('model_version'), '"model_version"'),
      readTensors(body, 'outputs'),
      optional(objectAt, json.get('parameters'), '"parameters"'),
    );
  },

  failure: (reply) => failureOf(reply, [['error'], ['detail']]),

  async describe(model, selector, get) {
    const path = modelPath(model, selector);
    const [server, metadata] = await Promise.all([
      readMetadata(get, '/v2', serverMetadata),
      readMetadata(get, path, modelMetadata, selector),
    ]);
    const hasConfig = metadata?.inputs.length && !isMlserver({ server }) && !isKserve({ server });
    const config = hasConfig ? await readMetadata(get, `${path}/config`, modelConfig) : undefined;
    return toSignature({
      server,
      versions: metadata?.versions ?? undefined,
      platform: metadata?.platform ?? undefined,
      contentType: metadata?.parameters?.content_type ?? undefined,
      inputs: metadata?.inputs ?? [],
      outputs: metadata?.outputs ?? [],
      maxBatchSize: config?.max_batch_size,
      sequences: config?.sequence_batching !== undefined,
      optionalInputs: config?.input?.filter((input) => input.optional).map((input) => input.name),
    });
  },

  ready: async (model, selector, get) => (await get(`${modelPath(model, selector)}/ready`)).status === 200,
  healthy: async (get) => (await get('/v2/health/ready')).status === 200,
};

/** Whether the JSON part of a body has any of these words. */
function mentions({ headers, body }: HttpRequest, words: readonly string[]): boolean {
  const json = body.subarray(0, Number(headers[JSON_LENGTH_HEADER] ?? body.length));
  return words.some((word) => json.includes(word));
}

/** The request's parameters and outputs. Triton honours the request-wide binary flag only if no output is listed. */
function wanted(request: InferRequest, binary: boolean) {
  const parameters = wireParameters(request);
  if (!request.outputs) {
    return { parameters: binary ? withParameter(parameters, 'binary_data_output', true) : parameters };
  }
  const outputs = request.outputs.map(({ name, parameters }) => ({
    name,
    parameters: binary ? withParameter(parameters, 'binary_data', true) : parameters,
  }));
  return { parameters, outputs };
}

/** MLServer reads null as NaN, and has no spelling at all for an infinity. */
function refuseInfinity(tensor: Tensor): void {
  if (!isFloat(tensor.datatype)) return;
  for (let index = 0; index < tensor.data.length; index++) {
    if (Math.abs(numberAt(tensor, index) as number) === Infinity) {
      const position = positionOf(tensor.name, tensor.shape, index);
      throw badRequest(`${position} is infinite, which MLServer cannot read over REST; use a v2-grpc backend`);
    }
  }
}
