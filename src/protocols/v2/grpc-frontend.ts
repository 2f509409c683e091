import { without } from '../../codecs/json/fields.js';
import type { ControlOrder, ModelView } from '../../core/catalog.js';
import type { InferResponse } from '../../core/inference.js';
import { rawOf } from '../../core/raw.js';
import type { Selector, Signature } from '../../core/signature.js';
import { labelOf } from '../../core/tensor.js';
import type { GrpcFrontend, GrpcLookup, InferenceMethod, StreamMethod } from '../grpc.js';
import { lookupMethod } from '../grpc.js';
import { modelMetadata, type TensorMetadata } from '../shared/v2/model.js';
import { toPayload, wireParameters } from '../shared/v2/payload.js';
import { isKserve, isMlserver } from '../shared/v2/servers.js';
import { refuseSharedMemory } from '../shared/v2/tensors.js';
import { readControl } from './grpc-control.js';
import type { InferMessage, InferReply } from './grpc-messages.js';
import { readParameters, readTensors, rpc, toDims, writeParameters, writeTensors } from './grpc-messages.js';
import type { ConfigTensor } from './metadata.js';
import { modelConfig, repositoryIndex, SERVER_METADATA } from './metadata.js';
import { statisticsOf } from './statistics.js';

const STREAM = rpc('ModelStreamInfer');

const inference: InferenceMethod<InferMessage, InferReply> = {
  rpc: rpc('ModelInfer'),
  target: ({ model_name, model_version }) => ({ model: model_name, ...selectorOf(model_version) }),
  encode: encodeReply,

  decode({ id, inputs, outputs, parameters, raw_input_contents: raw }) {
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

const stream: StreamMethod<InferMessage, ReturnType<typeof STREAM.response.decode>> = {
  ...inference,
  rpc: STREAM,
  async encode(response, request, model) {
    const reply = await encodeReply(response, request, model);
    const parameters = { ...reply.parameters, triton_final_response: { bool_param: true } };
    return { infer_response: { ...reply, parameters } };
  },
  failure: ({ message }, request) => ({ error_message: message, infer_response: { id: request?.id } }),
  endsOnFailure: (header) => header('triton_grpc_error') === 'true',
};

export const v2GrpcFrontend: GrpcFrontend = {
  name: 'v2-grpc',
  inference,
  stream,
  lookups: [
    lookupMethod(rpc('ServerLive'), () => ({ live: true }), { open: true }),
    lookupMethod(rpc('ServerReady'), (_, { accepting }) => ({ ready: accepting }), { open: true }),
    lookupMethod(rpc('ServerMetadata'), () => SERVER_METADATA),
    lookupMethod(rpc('ModelReady'), async ({ name, version }, { model }) => ({
      ready: await model(name).ready(selectorOf(version)),
    })),
    lookupMethod(rpc('ModelMetadata'), async (request, lookup) => {
      const { inputs, outputs, ...rest } = modelMetadata(...(await described(request, lookup)));
      return { ...rest, inputs: inputs.map(tensorMetadata), outputs: outputs.map(tensorMetadata) };
    }),
    lookupMethod(rpc('ModelConfig'), async (request, lookup) => {
      const { input, output, ...rest } = modelConfig(...(await described(request, lookup)));
      const entry = (tensor: ConfigTensor) => ({ ...tensor, dims: toDims(tensor.dims) });
      return { config: { ...rest, input: input.map(entry), output: output.map(entry) } };
    }),
    lookupMethod(rpc('RepositoryIndex'), async ({ ready }, { models }) => ({
      models: await repositoryIndex(models(), ready),
    })),
    lookupMethod(rpc('ModelStatistics'), async ({ name, version }, { model, models }) => ({
      model_stats: await Promise.all(
        (name ? [model(name)] : models()).map((each) => statisticsOf(each, selectorOf(version), String)),
      ),
    })),
    controlMethod('RepositoryModelLoad', 'load'),
    controlMethod('RepositoryModelUnload', 'unload'),
  ],
};

function controlMethod(method: 'RepositoryModelLoad' | 'RepositoryModelUnload', action: ControlOrder['action']) {
  return lookupMethod(rpc(method), async ({ model_name, parameters }, { model }) => {
    await model(model_name).control({ action, parameters: readControl(parameters) });
    return {};
  });
}

function selectorOf(version: string): Selector {
  return { version: version || undefined };
}

async function described({ name, version }: { name: string; version: string }, lookup: GrpcLookup) {
  const model = lookup.model(name);
  return [model, await model.signature(selectorOf(version))] as const;
}

function tensorMetadata({ shape, parameters, ...rest }: TensorMetadata) {
  const codec = parameters && { content_type: { string_param: parameters.content_type } };
  return { ...rest, shape: toDims(shape), parameters: codec };
}

async function encodeReply(response: InferResponse, request: InferMessage, model: ModelView) {
  const sentRaw = request.raw_input_contents.length > 0;
  const server = sentRaw ? undefined : await serverOf(model, request);
  const { messages, raw } = writeTensors(response.outputs, sentRaw || server?.name === 'triton', writeParameters);
  // Triton's clients read raw contents whatever they sent, and the others' typed ones. Either may be asking.
  const needsBoth = raw.length === 0 && !isMlserver({ server }) && !isKserve({ server });
  return {
    model_name: model.name,
    model_version: response.version,
    id: request.id || response.id,
    parameters: writeParameters(wireParameters(response)),
    outputs: messages,
    raw_output_contents: needsBoth ? response.outputs.map(rawOf) : raw,
  };
}

function serverOf(model: ModelView, { model_version }: InferMessage): Promise<Signature['server']> {
  return model.signature(selectorOf(model_version)).then(
    ({ server }) => server,
    () => undefined,
  );
}
