import { objectAt, optional, stringAt } from '../../codecs/json/fields.js';
import { badRequest, unreadable } from '../../core/errors.js';
import type { Tensor } from '../../core/tensor.js';
import type { Frontend, Lookup, Route } from '../http.js';
import { jsonReply, plainError } from '../shared/http/messages.js';
import { readColumns, readRows, requireRows, writeColumns, writeRows } from '../shared/json/instances.js';
import { parseTfJson } from './json.js';
import { signatureNameOf, toSignatureDefs } from './signature.js';
import { modelStatus } from './status.js';

const modelRoutes = (base: string): Route[] => [
  { methods: ['POST'], path: `${base}:predict`, operation: 'predict' },
  { methods: ['POST'], path: `${base}:classify`, operation: 'classify' },
  { methods: ['POST'], path: `${base}:regress`, operation: 'regress' },
  { methods: ['GET'], path: `${base}/metadata`, answer: metadata },
  {
    methods: ['GET'],
    path: base,
    answer: async ({ model, selector }) => jsonReply({ model_version_status: await modelStatus(model(), selector) }),
  },
];

async function metadata({ model, selector }: Lookup) {
  const signature = await model().signature(selector);
  const version = selector.version ?? signature.versions?.at(-1) ?? model().version;
  return jsonReply({
    model_spec: { name: model().name, signature_name: '', version },
    metadata: { signature_def: { signature_def: toSignatureDefs(signature) } },
  });
}

function bytesOption({ name }: Tensor) {
  return { bytes: name.endsWith('_bytes') ? 'always-b64' : 'b64' } as const;
}

export const tfservingFrontend: Frontend = {
  routes: [
    ...modelRoutes('/v1/models/{model}'),
    ...modelRoutes('/v1/models/{model}/versions/{version}'),
    ...modelRoutes('/v1/models/{model}/labels/{label}'),
  ],

  claim: ({ body }) => (body.toString('latin1', 0, 256).includes('"signature_name"') ? 'certain' : undefined),

  // TF Serving never looks at the Content-Type, so clients send all sorts.
  decode({ message, operation }) {
    if (operation !== 'predict') {
      throw unreadable(`:${operation} needs a TF Serving backend over REST; use :predict`, 'not_implemented');
    }
    const body = objectAt(parseTfJson(message.body), 'the body');
    const signatureName = signatureNameOf(optional(stringAt, body.get('signature_name'), '"signature_name"'));
    const instances = body.get('instances');
    const inputs = body.get('inputs');
    if (inputs !== undefined && instances === undefined) {
      return { form: 'inputs', signatureName, ignoreExtraInputs: true, ...readColumns(inputs) };
    }
    if (inputs !== undefined || instances === undefined) {
      throw badRequest('the body needs exactly one of "instances" (a list of rows) and "inputs" (whole tensors)');
    }
    return { form: 'instances', signatureName, byRow: 'always', ...readRows(instances, '"instances"') };
  },

  encode({ outputs }, { form }) {
    if (form === 'inputs') return jsonReply({ outputs: writeColumns(outputs, false, bytesOption) });
    requireRows(outputs, 'the outputs cannot be written as rows, so send "inputs" in place of "instances"');
    return jsonReply({ predictions: writeRows(outputs, false, bytesOption) });
  },

  error: plainError,
};
