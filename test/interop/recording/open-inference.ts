import { startAlibiDetect, startKserve, startMlserver, startTriton } from '../peers/index.js';
import { type Call, get, post, ROWS, type Session } from './calls.js';

function tensor(name: string, datatype: string, shape: number[], data: unknown[], contentType?: string): object {
  return { name, datatype, shape, data, parameters: contentType && { content_type: contentType } };
}

function infer(model: string, inputs: object[], rest: object = {}): Call {
  return post(`/v2/models/${model}/infer`, { id: 'r1', inputs, ...rest });
}

function inferBinary(model: string, name: string, datatype: string, shape: number[], data: Buffer): Call {
  const inputs = [{ name, datatype, shape, parameters: { binary_data_size: data.length } }];
  const head = Buffer.from(JSON.stringify({ id: 'r1', inputs, parameters: { binary_data_output: true } }));
  return {
    ...post(`/v2/models/${model}/infer`, Buffer.concat([head, data]), 'application/octet-stream'),
    headers: { 'inference-header-content-length': String(head.length) },
  };
}

/** Input `x`, with its data spelled exactly as given. */
function inferSpelled(model: string, datatype: string, shape: number[], data: string): Call {
  const input = `{"name":"x","datatype":"${datatype}","shape":[${shape}],"data":${data}}`;
  return post(`/v2/models/${model}/infer`, `{"id":"r1","inputs":[${input}]}`);
}

const X = tensor('X', 'FP32', [2, 4], ROWS.flat());
const X64 = tensor('X', 'FP64', [2, 4], ROWS.flat());
const BOTH_METHODS = { outputs: [{ name: 'predict' }, { name: 'predict_proba' }] };
const PEOPLE = [
  tensor('age', 'INT64', [2], [31, 45]),
  tensor('income', 'FP64', [2], [52.5, 20]),
  tensor('city', 'BYTES', [2], ['Oslo', 'Lima'], 'str'),
];

const EVERY_SERVER: Record<string, Call> = {
  live: get('/v2/health/live'),
  ready: get('/v2/health/ready'),
  'server metadata': get('/v2'),
  'model metadata': get('/v2/models/forest'),
  'model ready': get('/v2/models/forest/ready'),
  'model config': get('/v2/models/forest/config'),
  'repository index': post('/v2/repository/index', {}),
  'repository index, empty body': post('/v2/repository/index', ''),
  infer: infer('forest', [X]),
  'infer, no id': post('/v2/models/forest/infer', { inputs: [X] }),
  'infer, nested data': infer('forest', [tensor('X', 'FP32', [2, 4], ROWS)]),
  'infer, binary': inferBinary('forest', 'X', 'FP32', [2, 4], Buffer.from(new Float32Array(ROWS.flat()).buffer)),
  'infer, version 1': infer('forest/versions/1', [X]),
  'unknown version': infer('forest/versions/9', [X]),
  'unknown model': infer('missing', [X]),
  'unknown model, metadata': get('/v2/models/missing'),
  'unknown model, ready': get('/v2/models/missing/ready'),
  'unknown output': infer('forest', [X], { outputs: [{ name: 'missing' }] }),
  'malformed JSON': post('/v2/models/forest/infer', '{"inputs":['),
  'missing datatype': infer('forest', [{ name: 'X', shape: [1, 4], data: ROWS[0] }]),
  'data shorter than shape': infer('forest', [tensor('X', 'FP32', [2, 4], [1, 2, 3])]),
  'wrong width': infer('forest', [tensor('X', 'FP32', [1, 3], [1, 2, 3])]),
};

function edgeValues(model: string): Record<string, Call> {
  return {
    'bare NaN': inferSpelled(model, 'FP32', [1, 3], '[NaN,Infinity,1.0]'),
    'null in floats': inferSpelled(model, 'FP32', [1, 2], '[null,1.0]'),
  };
}

const LARGE_INTEGER = inferSpelled('echo', 'INT64', [1], '[9007199254740993]');

export const mlserver: Session[] = [
  {
    start: () => startMlserver(),
    calls: {
      ...EVERY_SERVER,
      ...edgeValues('echo'),
      'large integer': LARGE_INTEGER,
      'both methods': infer('forest', [X], BOTH_METHODS),
      'two inputs': infer('forest', [X, { ...X, name: 'Y' }]),
      'row without batch axis': infer('forest', [tensor('X', 'FP32', [4], ROWS[0]!)]),
      table: infer('table', PEOPLE, { parameters: { content_type: 'pd' }, ...BOTH_METHODS }),
      xgboost: infer('xgboost', [X]),
      'xgboost, both methods': infer('xgboost', [X], BOTH_METHODS),
      lightgbm: infer('lightgbm', [X]),
      'mlflow tensor metadata': get('/v2/models/mlflow-forest'),
      'mlflow tensor': infer('mlflow-forest', [X64]),
      'mlflow tensor, wrong datatype': infer('mlflow-forest', [X]),
      'mlflow table metadata': get('/v2/models/mlflow-table'),
      'mlflow table': infer('mlflow-table', PEOPLE),
      'mlflow table, params': infer('mlflow-table', PEOPLE, { parameters: { scale: 2.5 } }),
      'content types': infer('echo', [
        tensor('text', 'BYTES', [2], ['hi', '東京'], 'str'),
        tensor('blob', 'BYTES', [2], ['aGk=', '/wA='], 'base64'),
        tensor('when', 'BYTES', [2], ['2024-02-29T12:00:00', '2024-03-01T00:00:00+01:00'], 'datetime'),
      ]),
      onnx: infer('onnx', [X]),
      'model throws': infer('echo', [tensor('fail', 'INT32', [1], [1])]),
    },
  },
  {
    setup: 'one worker',
    start: () => startMlserver({ models: ['echo'], parallelWorkers: 1 }),
    calls: { 'model throws in a worker': infer('echo', [tensor('fail', 'INT32', [1], [1])]) },
  },
];

export const alibiDetect: Session[] = [
  {
    start: startAlibiDetect,
    calls: {
      'model metadata': get('/v2/models/drift'),
      'no drift': infer('drift', [X64]),
      drift: infer('drift', [tensor('X', 'FP64', [8, 4], Array(32).fill(20.5))]),
      'wrong width': infer('drift', [tensor('X', 'FP64', [1, 3], [1, 2, 3])]),
      'old endpoint': post('/', { instances: ROWS }),
    },
  },
];

export const triton: Session[] = [
  {
    start: () => startTriton(),
    calls: {
      ...EVERY_SERVER,
      ...edgeValues('double'),
      'every datatype, metadata': get('/v2/models/types'),
      'every datatype, config': get('/v2/models/types/config'),
      'no batch axis, metadata': get('/v2/models/total'),
      'no batch axis, config': get('/v2/models/total/config'),
      'no batch axis': infer('total', [tensor('x', 'FP32', [3], [1, 2, 3])]),
      classification: infer('forest', [X], { outputs: [{ name: 'probabilities', parameters: { classification: 2 } }] }),
      text: infer('text', [tensor('text', 'BYTES', [2, 1], ['hi', '東京'])]),
      'text, binary': inferBinary('text', 'text', 'BYTES', [2, 1], Buffer.from('02000000686900000000', 'hex')),
      'over max_batch_size': infer('double', [tensor('x', 'FP32', [9, 1], Array(9).fill(1))]),
      'wrong datatype': infer('forest', [X64]),
      'wrong input name': infer('forest', [{ ...X, name: 'Y' }]),
      'FP16 in JSON': infer('types', [tensor('fp16', 'FP16', [1, 1], [1])]),
      'model throws': infer('text', [tensor('text', 'BYTES', [1, 1], ['fail'])]),
    },
  },
];

const PREDICT = '/v1/models/forest:predict';

export const kserve: Session[] = [
  {
    start: startKserve,
    calls: {
      ...EVERY_SERVER,
      ...edgeValues('echo'),
      'large integer': LARGE_INTEGER,
      'model list': get('/v2/models'),
      'v1 live': get('/'),
      'v1 model list': get('/v1/models'),
      'v1 model ready': get('/v1/models/forest'),
      'v1 metadata': get('/v1/models/forest/metadata'),
      'v1 predict': post(PREDICT, { instances: ROWS }),
      'v1 predict, inputs': post(PREDICT, { inputs: ROWS }),
      'v1 predict, charset': post(PREDICT, { instances: ROWS }, 'application/json; charset=utf-8'),
      'v1 explain': post('/v1/models/forest:explain', { instances: ROWS }),
      'v1 no explainer': post('/v1/models/echo:explain', { instances: ROWS }),
      'v1 free-form': post('/v1/models/echo:predict', { instances: [{ a: [1, 2], b: null }, 'text', [1.5]] }),
      'v1 bare NaN': post('/v1/models/echo:predict', '{"instances":[NaN]}'),
      'v1 CloudEvent': {
        ...post(PREDICT, { instances: ROWS }),
        headers: { 'ce-specversion': '1.0', 'ce-id': 'e1', 'ce-source': 'recorder', 'ce-type': 'predict' },
      },
      'v1 instances not a list': post(PREDICT, { instances: 3 }),
      'v1 malformed JSON': post(PREDICT, '{"instances":['),
      'v1 wrong width': post(PREDICT, { instances: [[1, 2, 3]] }),
      'v1 model throws': post('/v1/models/echo:predict', { instances: ['fail'] }),
      'v1 unknown model': post('/v1/models/missing:predict', { instances: ROWS }),
      'v1 unknown model, ready': get('/v1/models/missing'),
    },
  },
];
