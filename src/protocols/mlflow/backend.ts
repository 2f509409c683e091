import { writeCsv } from '../../codecs/csv.js';
import { parseJson } from '../../codecs/json/read.js';
import { writeJson } from '../../codecs/json/write.js';
import type { InferRequest } from '../../core/inference.js';
import { isObject } from '../../core/json.js';
import type { HttpMessage } from '../../core/message.js';
import type { Signature } from '../../core/signature.js';
import type { Backend } from '../http.js';
import { carrying } from '../shared/carry/request.js';
import { opaqueOutput } from '../shared/handlers/documents.js';
import { CSV, labelled } from '../shared/handlers/negotiation.js';
import { failureOf } from '../shared/http/failure.js';
import { jsonMessage } from '../shared/http/messages.js';
import { readPredictions, withNames } from '../shared/json/instances.js';
import { asTable } from '../shared/json/tables.js';
import { carryMlflow, carryMlflow1 } from './carry.js';
import { writeRecords, writeSplit, writeTensorInput } from './frames.js';

/** One server holds one model, and has no metadata route: a signature can only come from its `MLmodel` file. */
function common(signature: Signature) {
  return {
    operations: ['predict'],
    keepsNull: () => true,
    // MLflow would cast 1.7 to a declared integer, so with a signature at hand every body is checked.
    relays: () => (signature.inputs.length === 0 ? 'freely' : 'ifUnbound'),
    path: () => '/invocations',
    failure: (reply) => failureOf(reply, [['message']]),
    describe: async () => signature,
    healthy: async (get) => (await get('/ping')).status === 200,
  } satisfies Partial<Backend>;
}

/** MLflow 2 and later. */
export function mlflowBackend(signature: Signature): Backend {
  return carrying({
    ...common(signature),
    protocol: 'mlflow',
    carry: carryMlflow,
    parameters: true,
    forms: ['dataframe_split', 'dataframe_records', 'instances', 'inputs', 'csv'],
    defaultForm: ({ table }) => signature.form ?? (table ? 'dataframe_split' : 'inputs'),

    encode(request) {
      const { form, parameters: params } = request;
      if (form === 'csv' && !params) return csv(request);
      if (form === 'dataframe_records') return jsonMessage({ dataframe_records: writeRecords(request), params });
      // CSV has no room for parameters.
      if (form === 'dataframe_split' || form === 'csv') {
        return jsonMessage({ dataframe_split: writeSplit(request, false), params });
      }
      return jsonMessage({ ...writeTensorInput(request), params });
    },

    decode(reply) {
      const body = parseJson(reply.body);
      const predictions = isObject(body) ? body.get('predictions') : undefined;
      return predictions === undefined
        ? { outputs: [opaqueOutput(reply)], relay: reply }
        : readPredictions(predictions);
    },
  });
}

/** MLflow 1.x. Early releases compare the whole Content-Type, so each is spelled exactly as they expect. */
export function mlflow1Backend(signature: Signature): Backend {
  return carrying({
    ...common(signature),
    protocol: 'mlflow1',
    carry: carryMlflow1,
    forms: ['pandas-split', 'pandas-records', 'numpy-split', 'instances', 'inputs', 'csv'],
    defaultForm: ({ table }) => (table ? 'pandas-split' : 'inputs'),

    encode(request) {
      switch (request.form) {
        case 'csv':
          return csv(request);
        case 'pandas-records':
          return labelled('application/json; format=pandas-records', writeJson(writeRecords(request)));
        case 'pandas-split':
          return labelled('application/json; format=pandas-split', writeJson(writeSplit(request, true)));
        case 'numpy-split':
          return labelled('application/json-numpy-split', writeJson(writeSplit(request, true)));
        default:
          return jsonMessage(writeTensorInput(request));
      }
    },

    decode: (reply) => readPredictions(parseJson(reply.body)),
  });
}

function csv({ inputs }: InferRequest): HttpMessage {
  return labelled(CSV, writeCsv(withNames(asTable(inputs)), { header: true }));
}
