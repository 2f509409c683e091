import type { VersionState } from '../../core/catalog.js';
import { GatewayError, quote, readingReply } from '../../core/errors.js';
import { NO_SIGNATURE, type Selector } from '../../core/signature.js';
import type { Ask } from '../grpc.js';
import { type GrpcBackend, ifAnswered } from '../grpc.js';
import type { Finding } from '../recognition.js';
import { withNames } from '../shared/json/instances.js';
import type { PredictRequest, PredictResponse } from './grpc-messages.js';
import {
  GET_METADATA,
  GET_STATUS,
  isVersionNumber,
  type ModelSpec,
  PREDICT,
  readTensors,
  SIGNATURE_DEF_MAP,
  writeTensors,
} from './grpc-messages.js';
import { DEFAULT_SIGNATURE, toSignature } from './signature.js';
import { isAvailable } from './status.js';
import { TF_FINDING, TF_TRAITS } from './traits.js';

export const tfservingGrpcBackend: GrpcBackend<PredictRequest, PredictResponse> = {
  ...TF_TRAITS,
  rpc: PREDICT,

  encode: (request) => ({
    model_spec: specOf(request.model, request),
    inputs: writeTensors(withNames(request.inputs, 'input-'), 'content'),
  }),

  decode: ({ outputs, model_spec }, _, room) => ({
    outputs: readTensors(outputs, room),
    version: model_spec?.version?.value,
  }),

  async describe(model, selector, ask) {
    const request = { model_spec: specOf(model, selector), metadata_field: ['signature_def'] };
    const reply = await ifAnswered(ask(GET_METADATA, request), selector);
    const packed = reply?.metadata.signature_def?.value;
    if (!packed) return NO_SIGNATURE;
    const { signature_def: definitions } = readingReply(() => SIGNATURE_DEF_MAP.decode(packed));
    const { inputs, ...rest } = toSignature(definitions, selector, reply.model_spec?.version?.value);
    const defaults = definitions[selector.signatureName ?? DEFAULT_SIGNATURE]?.defaults ?? {};
    return {
      ...rest,
      inputs: inputs.map((input) => ({ ...input, optional: Object.hasOwn(defaults, input.name) })),
    };
  },

  versionStates,
  ready: async (model, selector, ask) => isAvailable(await versionStates(model, selector, ask)),

  // Its health service is off by default. A live server refuses this question, which names no model.
  healthy: (ask) => ifAnswered(ask(GET_STATUS, {})).then(() => true),
};

/** TF Serving refuses this question for naming no model, where any other server does not know it. */
export async function recognise(ask: Ask): Promise<Finding | undefined> {
  try {
    await ask(GET_STATUS, {});
  } catch (error) {
    if (!(error instanceof GatewayError)) throw error;
    if (error.code === 'not_implemented') return undefined;
  }
  return TF_FINDING;
}

async function versionStates(model: string, selector: Selector, ask: Ask): Promise<VersionState[] | undefined> {
  const reply = await ifAnswered(ask(GET_STATUS, { model_spec: specOf(model, selector) }));
  return reply?.model_version_status.map(({ version, state, status }) => ({
    version,
    state,
    status: status ?? { error_code: 'OK', error_message: '' },
  }));
}

function specOf(name: string, { version, label, signatureName }: Selector): ModelSpec {
  if (version === undefined) return { name, version_label: label, signature_name: signatureName };
  if (isVersionNumber(version)) return { name, version: { value: version }, signature_name: signatureName };
  throw new GatewayError('not_found', `the model has no version ${quote(version)}; its versions are whole numbers`);
}
