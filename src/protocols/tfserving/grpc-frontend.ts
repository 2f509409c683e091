import type { ModelView } from '../../core/catalog.js';
import { badRequest } from '../../core/errors.js';
import type { Selector } from '../../core/signature.js';
import type { GrpcFrontend, InferenceMethod } from '../grpc.js';
import { lookupMethod } from '../grpc.js';
import { requireUniqueNames } from '../shared/v2/model.js';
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
import { DEFAULT_SIGNATURE, signatureNameOf, toSignatureDefs } from './signature.js';
import { modelStatus } from './status.js';

const inference: InferenceMethod<PredictRequest, PredictResponse> = {
  rpc: PREDICT,
  target: targetOf,

  decode({ model_spec, inputs, output_filter }, room) {
    const outputs = output_filter.map((name) => ({ name }));
    requireUniqueNames(outputs, 'output');
    return {
      inputs: readTensors(inputs, room),
      outputs: outputs.length > 0 ? outputs : undefined,
      signatureName: signatureNameOf(model_spec?.signature_name),
      named: true,
    };
  },
  // TF Serving answers in the typed fields whatever it was sent, and most of its clients read only those.
  encode: ({ outputs, version }, request, model) => ({
    outputs: writeTensors(outputs, 'typed'),
    model_spec: {
      ...specOf(model, version ?? targetOf(request).version),
      signature_name: request.model_spec?.signature_name || DEFAULT_SIGNATURE,
    },
  }),
};

const metadata = lookupMethod(GET_METADATA, async (request, lookup) => {
  const { model: name, ...selector } = targetOf(request);
  const model = lookup.model(name);
  const fields = request.metadata_field;
  if (fields.length === 0 || fields.some((field) => field !== 'signature_def')) {
    throw badRequest('"metadata_field" must be ["signature_def"]');
  }
  const signature = await model.signature(selector);
  const value = SIGNATURE_DEF_MAP.encode({ signature_def: toSignatureDefs(signature) });
  return {
    model_spec: specOf(model, selector.version ?? signature.versions?.at(-1)),
    metadata: { signature_def: { type_url: 'type.googleapis.com/tensorflow.serving.SignatureDefMap', value } },
  };
});

const status = lookupMethod(GET_STATUS, async (request, lookup) => {
  const { model, ...selector } = targetOf(request);
  const statuses = await modelStatus(lookup.model(model), selector);
  return {
    model_version_status: statuses.map(({ version, state, status }) => ({
      version: isVersionNumber(version) ? version : undefined,
      state,
      // A name that the enum lacks is left out.
      status: status as { error_code: 'OK' },
    })),
  };
});

export const tfservingGrpcFrontend: GrpcFrontend = {
  name: 'tfserving-grpc',
  inference,
  lookups: [metadata, status],
};

function targetOf({ model_spec: spec }: Pick<PredictRequest, 'model_spec'>): Selector & { model: string } {
  if (!spec?.name) throw badRequest('"model_spec.name" is missing; it must name a model');
  return { model: spec.name, version: spec.version?.value, label: spec.version_label || undefined };
}

function specOf(model: ModelView, version = model.version): ModelSpec {
  return { name: model.name, version: isVersionNumber(version) ? { value: version } : undefined };
}
