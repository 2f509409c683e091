import { dig, listAt, objectAt, optional, stringAt, without } from '../../codecs/json/fields.js';
import { parseJson } from '../../codecs/json/read.js';
import type { ControlOrder, ServedModel } from '../../core/catalog.js';
import { isFloat } from '../../core/datatype.js';
import { badRequest, UNKNOWN_MODEL } from '../../core/errors.js';
import type { Payload, RequestedOutput } from '../../core/inference.js';
import type { Json } from '../../core/json.js';
import { JsonNumber } from '../../core/json.js';
import { tensorFromRaw } from '../../core/raw.js';
import type { Selector } from '../../core/signature.js';
import { BINARY, documentTensor, type Tensor } from '../../core/tensor.js';
import type { Frontend, Lookup, Route, RoutedMessage } from '../http.js';
import { emptyReply, jsonReply, plainError } from '../shared/http/messages.js';
import { toPayload, wireParameters } from '../shared/v2/payload.js';
import { JSON_LENGTH_HEADER, readTensors, refuseSharedMemory, splitBody } from '../shared/v2/tensors.js';
import { writeBody } from './body.js';
import { markedMetadata, modelConfig, repositoryIndex, SERVER_METADATA } from './metadata.js';
import { statisticsOf } from './statistics.js';

/** Which outputs the caller wants in binary. That is between it and the gateway, so no backend hears of it. */
interface V2Payload extends Payload {
  readonly binaryOutputs?: (name: string) => boolean;
}

const GET = ['GET'];

const modelRoutes = (base: string): Route[] => [
  { methods: ['POST'], path: `${base}/infer`, operation: 'predict' },
  { methods: ['POST'], path: `${base}/generate`, operation: 'relay' },
  { methods: ['POST'], path: `${base}/generate_stream`, operation: 'relay' },
  { methods: GET, path: base, answer: (lookup) => describe(lookup, markedMetadata) },
  { methods: GET, path: `${base}/config`, answer: (lookup) => describe(lookup, modelConfig) },
  { methods: GET, path: `${base}/stats`, answer: ({ model, selector }) => statistics([model()], selector) },
  {
    methods: GET,
    path: `${base}/ready`,
    async answer({ model, selector }) {
      const ready = await model().ready(selector);
      return jsonReply({ name: model().name, ready }, ready ? 200 : 503);
    },
  },
];

async function describe({ model, selector }: Lookup, as: typeof markedMetadata | typeof modelConfig) {
  return jsonReply(as(model(), await model().signature(selector)));
}

async function statistics(models: readonly ServedModel[], selector: Selector = {}) {
  const all = await Promise.all(
    models.map((model) => statisticsOf(model, selector, (value) => new JsonNumber(`${value}`))),
  );
  return jsonReply({ model_stats: all.map((own) => ({ ...own, batch_stats: [] })) });
}

const controlRoute = (action: ControlOrder['action']): Route => ({
  methods: ['POST'],
  path: `/v2/repository/models/{model}/${action}`,
  async answer({ message: { body }, model }) {
    const given = body.length > 0 ? dig(parseJson(body), 'parameters') : undefined;
    await model().control({ action, parameters: optional(objectAt, given, '"parameters"') });
    return emptyReply(200);
  },
});

export const v2Frontend: Frontend = {
  compresses: true,
  routes: [
    {
      methods: GET,
      path: '/v2/models/stats',
      // A model of that name keeps its metadata.
      async answer(lookup) {
        const namesake = lookup.models().find(({ name }) => name === 'stats');
        return namesake ? describe({ ...lookup, model: () => namesake }, markedMetadata) : statistics(lookup.models());
      },
    },
    controlRoute('load'),
    controlRoute('unload'),
    ...modelRoutes('/v2/models/{model}'),
    ...modelRoutes('/v2/models/{model}/versions/{version}'),
    { methods: GET, path: '/v2/health/live', open: true, answer: () => jsonReply({ live: true }) },
    {
      methods: GET,
      path: '/v2/health/ready',
      open: true,
      answer: ({ accepting }) => (accepting ? jsonReply({ ready: true }) : emptyReply(503)),
    },
    { methods: GET, path: '/v2', answer: () => jsonReply(SERVER_METADATA) },
    {
      methods: GET,
      path: '/v2/models',
      answer: ({ models }) => jsonReply({ models: models().map(({ name }) => name) }),
    },
    {
      methods: ['POST'],
      path: '/v2/repository/index',
      async answer({ message, models }) {
        const onlyReady = message.body.length > 0 && dig(parseJson(message.body), 'ready') === true;
        return jsonReply(await repositoryIndex(models(), onlyReady));
      },
    },
  ],

  decode(routed): V2Payload | Promise<V2Payload> {
    if (routed.message.headers[JSON_LENGTH_HEADER] === '0') return decodeRaw(routed);
    const body = splitBody(routed.message);
    const { json } = body;
    const parameters = optional(objectAt, json.get('parameters'), '"parameters"');
    const outputs = optional(listAt, json.get('outputs'), '"outputs"')?.map(readRequestedOutput);
    const payload = toPayload(
      optional(stringAt, json.get('id'), '"id"'),
      readTensors(body, 'inputs'),
      outputs?.map(({ name, parameters }) => ({ name, parameters: without(parameters, 'binary_data') })),
      parameters,
    );
    if (!outputs && !parameters) return payload;
    const asked = new Map(outputs?.map((output) => [output.name, output.parameters?.get('binary_data')]));
    const binaryOutputs = (name: string): boolean =>
      (asked.size > 0 ? asked.get(name) : parameters?.get('binary_data_output')) === true;
    return { binaryOutputs, ...payload };
  },

  isRaw,

  encode(response, payload, { model }) {
    const message = writeBody(
      response.outputs,
      (outputs) => ({
        model_name: model.name,
        model_version: response.version,
        id: payload.id ?? response.id,
        parameters: wireParameters(response),
        outputs,
      }),
      { binary: (output) => isRaw(output, payload) },
    );
    return { status: 200, ...message };
  },

  // Triton's clients look for its words.
  error: (error) =>
    plainError(error.cause === UNKNOWN_MODEL ? error.with(`Request for unknown model: ${error.message}`) : error),
};

/** Only JSON can say that a value is null, except among floats, where that is NaN. */
function isRaw({ name, datatype, nulls }: Tensor, { binaryOutputs }: V2Payload): boolean {
  return (binaryOutputs?.(name) ?? false) && (!nulls || isFloat(datatype));
}

function readRequestedOutput(json: Json, index: number): RequestedOutput {
  const where = `outputs[${index}]`;
  const output = objectAt(json, where);
  const parameters = optional(objectAt, output.get('parameters'), `${where}.parameters`);
  refuseSharedMemory(parameters, where);
  return { name: stringAt(output.get('name'), `${where}.name`), parameters };
}

/** Triton's raw binary request: the body is nothing but the bytes of the model's only input. */
async function decodeRaw({ message, model }: RoutedMessage): Promise<V2Payload> {
  const { inputs } = await model.signature();
  const { name = '', datatype, shape } = inputs[0] ?? {};
  if (inputs.length !== 1 || !datatype || !shape) {
    throw badRequest('a raw binary request needs a model with exactly one input, of known datatype and shape');
  }
  const free = shape.filter((size) => size === -1).length;
  const input: Tensor =
    datatype === 'BYTES'
      ? documentTensor(name, message.body, BINARY)
      : tensorFromRaw(name, datatype, free > 1 && shape[0] === -1 ? shape.with(0, 1) : shape, message.body);
  return { inputs: [input], binaryOutputs: () => true };
}
