import { GatewayError, quote, readingReply } from '../../core/errors.js';
import { NO_SIGNATURE, type Selector } from '../../core/signature.js';
import { type GrpcBackend, ifAnswered } from '../grpc.js';
import { withNames } from '../shared/json/instances.js';
import {
  byName,
  GET_METADATA,
  GET_STATUS,
  isVersionNumber,
  type ModelSpec,
  PREDICT,
  readTensors,
  SIGNATURE_DEF_MAP,
  type TensorMap,
  writeTensors,
} from './grpc-messages.js';
import { DEFAULT_SIGNATURE, type SignatureDef, toSignature } from './signature.js';
import { TF_TRAITS } from './traits.js';

interface MetadataReply {
  readonly model_spec?: ModelSpec;
  readonly metadata: Readonly<Record<string, { readonly value: Buffer }>>;
}

interface SignatureDefMap {
  readonly signature_def: Readonly<Record<string, SignatureDef & { readonly defaults: TensorMap }>>;
}

interface StatusReply {
  readonly model_version_status: readonly { readonly state: string }[];
}

export const tfservingGrpcBackend: GrpcBackend = {
  ...TF_TRAITS,
  rpc: PREDICT,

  encode: (request) => ({
    model_spec: specOf(request.model, request),
    inputs: writeTensors(withNames(request.inputs, 'input-'), 'content'),
  }),

  decode: ({ outputs, model_spec }: { outputs: TensorMap; model_spec?: ModelSpec }, _, maxBytes) => ({
    outputs: readTensors(outputs, maxBytes),
    version: model_spec?.version?.value,
  }),

  async describe(model, selector, ask) {
    const request = { model_spec: specOf(model, selector), metadata_field: ['signature_def'] };
    const reply = await ifAnswered(ask<MetadataReply>(GET_METADATA, request), selector);
    const packed = reply?.metadata.signature_def?.value;
    if (!packed) return NO_SIGNATURE;
    const { signature_def: definitions } = readingReply(() => SIGNATURE_DEF_MAP.decode<SignatureDefMap>(packed));
    const { inputs, outputs, ...rest } = toSignature(definitions, selector, reply.model_spec?.version?.value);
    const defaults = definitions[selector.signatureName ?? DEFAULT_SIGNATURE]?.defaults ?? {};
    return {
      ...rest,
      inputs: inputs.toSorted(byName).map((input) => ({ ...input, optional: Object.hasOwn(defaults, input.name) })),
      outputs: outputs.toSorted(byName),
    };
  },

  async ready(model, selector, ask) {
    const reply = await ifAnswered(ask<StatusReply>(GET_STATUS, { model_spec: specOf(model, selector) }));
    return reply?.model_version_status.some(({ state }) => state === 'AVAILABLE') ?? false;
  },

  // Its health service is off by default. A live server refuses this question, which names no model.
  healthy: (ask) => ifAnswered(ask(GET_STATUS, {})).then(() => true),
};

function specOf(name: string, { version, label, signatureName }: Selector): ModelSpec {
  if (version === undefined) return { name, version_label: label, signature_name: signatureName };
  if (isVersionNumber(version)) return { name, version: { value: version }, signature_name: signatureName };
  throw new GatewayError('not_found', `the model has no version ${quote(version)}; its versions are whole numbers`);
}
