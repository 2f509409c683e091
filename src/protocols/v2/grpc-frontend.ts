import type { ModelView } from '../../core/catalog.js';
import type { InferResponse } from '../../core/inference.js';
import type { Selector } from '../../core/signature.js';
import { labelOf } from '../../core/tensor.js';
import type { GrpcFrontend, GrpcLookup, InferenceMethod, StreamMethod } from '../grpc.js';
import { without } from '../shared/json/fields.js';
import { modelMetadata, type TensorMetadata } from '../shared/v2/model.js';
import { toPayload, wireParameters } from '../shared/v2/payload.js';
import { refuseSharedMemory } from '../shared/v2/tensors.js';
import {
  type Parameters,
  readParameters,
  readTensors,
  rpc,
  type TensorMessage,
  toDims,
  writeParameters,
  writeTensors,
} from './grpc-messages.js';
import { modelConfig, repositoryIndex, SERVER_METADATA } from './metadata.js';

interface ModelRequest {
  readonly name: string;
  readonly version: string;
}

interface InferMessage {
  readonly model_name: string;
  readonly model_version: string;
  readonly id: string;
  readonly parameters: Parameters;
  readonly inputs: readonly TensorMessage[];
  readonly outputs: readonly { readonly name: string; readonly parameters: Parameters }[];
  readonly raw_input_contents: readonly Buffer[];
}

const inference: InferenceMethod = {
  rpc: rpc('ModelInfer'),
  target: ({ model_name, model_version }: InferMessage) => ({ model: model_name, ...selectorOf(model_version) }),
  encode: encodeReply,

  decode({ id, inputs, outputs, parameters, raw_input_contents: raw }: InferMessage) {
    const wanted = outputs.map(({ name, parameters: sent }) => {
      const own = readParameters(sent);
      refuseSharedMemory(own, labelOf(name));
      return { name, parameters: without(own, 'binary_data') };
    });
    // That flag is about this stream, and Triton refuses it over REST.
    const rest = without(readParameters(parameters), 'triton_enable_empty_final_response');
    return toPayload(id || undefined, readTensors(inputs, raw), wanted, rest);
  },
};

const stream: StreamMethod = {
  ...inference,
  rpc: rpc('ModelStreamInfer'),
  async encode(response, request: InferMessage, model) {
    const reply = await encodeReply(response, request, model);
    const parameters = { ...reply.parameters, triton_final_response: { bool_param: true } };
    return { infer_response: { ...reply, parameters } };
  },
  failure: ({ message }, request?: InferMessage) => ({ error_message: message, infer_response: { id: request?.id } }),
  endsOnFailure: (header) => header('triton_grpc_error') === 'true',
};

export const v2GrpcFrontend: GrpcFrontend = {
  name: 'v2-grpc',
  protocol: 'v2',
  inference,
  stream,
  lookups: [
    { rpc: rpc('ServerLive'), open: true, answer: () => ({ live: true }) },
    { rpc: rpc('ServerReady'), open: true, answer: (_, { accepting }) => ({ ready: accepting }) },
    { rpc: rpc('ServerMetadata'), answer: () => SERVER_METADATA },
    {
      rpc: rpc('ModelReady'),
      answer: async ({ name, version }: ModelRequest, { model }) => ({
        ready: await model(name).ready(selectorOf(version)),
      }),
    },
    {
      rpc: rpc('ModelMetadata'),
      async answer(request: ModelRequest, lookup) {
        const { inputs, outputs, ...rest } = modelMetadata(...(await described(request, lookup)));
        return { ...rest, inputs: inputs.map(tensorMetadata), outputs: outputs.map(tensorMetadata) };
      },
    },
    {
      rpc: rpc('ModelConfig'),
      async answer(request: ModelRequest, lookup) {
        const { input, output, ...rest } = modelConfig(...(await described(request, lookup)));
        const entry = (tensor: { dims: readonly number[] }) => ({ ...tensor, dims: toDims(tensor.dims) });
        return { config: { ...rest, input: input.map(entry), output: output.map(entry) } };
      },
    },
    {
      rpc: rpc('RepositoryIndex'),
      answer: async ({ ready }: { ready: boolean }, { models }) => ({ models: await repositoryIndex(models(), ready) }),
    },
  ],
};

function selectorOf(version: string): Selector {
  return { version: version || undefined };
}

async function described({ name, version }: ModelRequest, lookup: GrpcLookup) {
  const model = lookup.model(name);
  return [model, await model.signature(selectorOf(version))] as const;
}

function tensorMetadata({ shape, parameters, ...rest }: TensorMetadata) {
  const codec = parameters && { content_type: { string_param: parameters.content_type } };
  return { ...rest, shape: toDims(shape), parameters: codec };
}

async function encodeReply(response: InferResponse, request: InferMessage, model: ModelView) {
  const wantsRaw = request.raw_input_contents.length > 0 || (await isTriton(model, request));
  const { messages, raw } = writeTensors(response.outputs, wantsRaw, writeParameters);
  return {
    model_name: model.name,
    model_version: response.version,
    id: request.id || response.id,
    parameters: writeParameters(wireParameters(response)),
    outputs: messages,
    raw_output_contents: raw,
  };
}

/** Triton answers even typed requests with raw contents, so its clients look nowhere else. */
function isTriton(model: ModelView, { model_version }: InferMessage): Promise<boolean> {
  return model.signature(selectorOf(model_version)).then(
    ({ server }) => server?.name === 'triton',
    () => false,
  );
}
