import { codecOf } from '../../codecs/protobuf/codec.js';
import { attempt, GatewayError, quote, readingReply } from '../../core/errors.js';
import type { JsonObject } from '../../core/json.js';
import type { Signature } from '../../core/signature.js';
import type { Tensor } from '../../core/tensor.js';
import type { Ask } from '../grpc.js';
import { type GrpcBackend, ifAnswered } from '../grpc.js';
import type { Finding } from '../recognition.js';
import { asText, toResponse, wireInputs, wireParameters } from '../shared/v2/payload.js';
import { isKserve, isMlserver } from '../shared/v2/servers.js';
import { writeControl } from './grpc-control.js';
import type { InferMessage, InferReply } from './grpc-messages.js';
import {
  fromDims,
  type Parameters,
  readParameters,
  readTensors,
  rpc,
  writeParameters,
  writeTensors,
} from './grpc-messages.js';
import { toSignature } from './metadata.js';
import { V2_TRAITS } from './traits.js';

type Server = Signature['server'];

const PARAMETER = codecOf('inference.InferParameter');

/** MLServer and KServe, which have neither Triton's model config nor its two later kinds of parameter. */
function isPython(server: Server): boolean {
  return isMlserver({ server }) || isKserve({ server });
}

export const v2GrpcBackend: GrpcBackend<InferMessage, InferReply> = {
  ...V2_TRAITS,
  rpc: rpc('ModelInfer'),

  encode(request) {
    const { server } = request.signature;
    const write = (parameters: JsonObject | undefined) => exactParameters(parameters, server);
    // KServe builds a table from typed contents only.
    const wantsRaw = !(request.table && isKserve({ server }));
    const inputs = isMlserver(request.signature) ? wireInputs(request).map(withDeclaredCodec) : wireInputs(request);
    const { messages, raw } = writeTensors(inputs, wantsRaw, write);
    return {
      model_name: request.model,
      model_version: request.version,
      id: request.id,
      parameters: write(wireParameters(request)),
      inputs: messages,
      outputs: request.outputs?.map(({ name, parameters }) => ({ name, parameters: write(parameters) })),
      raw_input_contents: raw,
    };
  },

  decode({ id, model_version, outputs, parameters, raw_output_contents: raw }) {
    return toResponse(
      id || undefined,
      model_version || undefined,
      // A gateway may give both kinds of contents.
      readTensors(
        raw.length === outputs.length ? outputs.map((output) => ({ ...output, contents: undefined })) : outputs,
        raw,
      ),
      readParameters(parameters),
    );
  },

  async describe(name, selector, ask) {
    const model = { name, version: selector.version };
    const [about, metadata] = await Promise.all([
      ifAnswered(ask(rpc('ServerMetadata'), {})),
      ifAnswered(ask(rpc('ModelMetadata'), model), selector),
    ]);
    const server = about && { name: about.name, extensions: about.extensions };
    const hasConfig = metadata?.inputs.length && !isPython(server);
    const { config } = (hasConfig && (await ifAnswered(ask(rpc('ModelConfig'), model)))) || {};
    return toSignature({
      server,
      versions: metadata?.versions,
      platform: metadata?.platform,
      contentType: codecIn(metadata?.properties.content_type),
      inputs: metadata?.inputs.map(described) ?? [],
      outputs: metadata?.outputs.map(described) ?? [],
      maxBatchSize: config?.max_batch_size,
      sequences: config?.sequence_batching !== undefined,
      optionalInputs: config?.input.filter((input) => input.optional).map((input) => input.name),
    });
  },

  ready: async (name, { version }, ask) =>
    (await ifAnswered(ask(rpc('ModelReady'), { name, version })))?.ready ?? false,
  control: (model_name, { action, parameters }, ask) =>
    ask(rpc(action === 'load' ? 'RepositoryModelLoad' : 'RepositoryModelUnload'), {
      model_name,
      parameters: writeControl(parameters),
    }),
  healthy: async (ask) => (await ask(rpc('ServerReady'), {})).ready,
};

export async function recognise(ask: Ask): Promise<Finding | undefined> {
  const about = await ifAnswered(ask(rpc('ServerMetadata'), {}));
  if (!about) return undefined;
  const index = await ifAnswered(ask(rpc('RepositoryIndex'), { ready: true }));
  // MLServer spells it `State.READY` here.
  const ready = index?.models.filter(({ state }) => /^(State\.)?READY$/.test(state));
  return { product: `${about.name} ${about.version}`.trim(), models: ready?.map(({ name }) => name) ?? 'unlisted' };
}

function described({ name, datatype, shape, parameters }: Omit<InferMessage['inputs'][number], 'contents'>) {
  const contentType = parameters.content_type?.string_param;
  return { name, datatype, shape: readingReply(() => fromDims(name, shape)), contentType };
}

/** Field 6 of a model's metadata holds parameters on MLServer, and plain strings in the specification. */
function codecIn(value: Buffer | undefined): string | undefined {
  return value && (attempt(() => PARAMETER.decode(value))?.string_param ?? value.toString());
}

/** gRPC carries any bytes, but MLServer's `base64` codec wants text here too. */
function withDeclaredCodec(tensor: Tensor): Tensor {
  return tensor.parameters?.get('content_type') === 'base64' ? asText(tensor) : tensor;
}

/** Refuses a value that would not reach the model as it was sent. */
function exactParameters(parameters: JsonObject | undefined, server: Server): Parameters {
  const refuse = (key: string, mend: string): never => {
    throw new GatewayError('not_implemented', `the backend's gRPC cannot carry the parameter ${quote(key)}; ${mend}`);
  };
  const written = writeParameters(parameters, (key) => refuse(key, 'send a string, a boolean or a 64-bit number'));
  for (const [key, { double_param, uint64_param }] of isPython(server) ? Object.entries(written) : []) {
    if ((double_param ?? uint64_param) !== undefined) refuse(key, 'send a string, a boolean or an INT64');
  }
  return written;
}
