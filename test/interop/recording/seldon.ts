import { startSeldon } from '../peers/index.js';
import { type Call, get, post, postForm, postMultipart, ROWS, type Session } from './calls.js';

const PREDICT = '/api/v1.0/predictions';
const predict = (message: unknown): Call => post(PREDICT, message);

const NDARRAY = { data: { ndarray: ROWS } };
const DIMENSIONS = { dim: [{ size: 2 }, { size: 4 }] };

export const seldon: Session[] = [
  {
    setup: 'forest',
    start: () => startSeldon('forest'),
    calls: {
      ping: get('/health/ping'),
      status: get('/health/status'),
      metadata: get('/api/v1.0/metadata'),
      ndarray: predict(NDARRAY),
      tensor: predict({ data: { names: ['a', 'b', 'c', 'd'], tensor: { shape: [2, 4], values: ROWS.flat() } } }),
      tftensor: predict({ data: { tftensor: { dtype: 'DT_FLOAT', tensorShape: DIMENSIONS, floatVal: ROWS.flat() } } }),
      'tftensor, snake case': predict({
        data: { tftensor: { dtype: 'DT_FLOAT', tensor_shape: DIMENSIONS, float_val: ROWS.flat() } },
      }),
      meta: predict({ meta: { puid: 'p1', tags: { team: 'a' } }, ...NDARRAY }),
      form: postForm('/predict', { json: JSON.stringify(NDARRAY) }),
      multipart: postMultipart('/predict', { data: JSON.stringify(NDARRAY.data) }),
      feedback: post('/api/v1.0/feedback', { request: NDARRAY, reward: 1 }),
      'no payload': predict({ meta: {} }),
      'malformed JSON': predict('{"data":'),
      'no content type': { ...predict(NDARRAY), contentType: undefined },
      'data shorter than shape': predict({ data: { tensor: { shape: [2, 4], values: [1] } } }),
      'wrong width': predict({ data: { ndarray: [[1, 2, 3]] } }),
      'unknown path': get('/missing'),
    },
  },
  {
    setup: 'echo',
    start: () => startSeldon('echo'),
    calls: {
      'undeclared metadata': get('/api/v1.0/metadata'),
      strData: predict({ strData: '東京' }),
      binData: predict({ binData: '/wA=' }),
      jsonData: predict({ jsonData: { k: [1, null] } }),
      strings: predict({ data: { ndarray: ['a', 'b'] } }),
      'mixed row': predict({ data: { names: ['age', 'city'], ndarray: [[31, 'Oslo']] } }),
      'bare NaN': predict('{"data":{"ndarray":[[NaN,Infinity,1.0]]}}'),
      'large integer': predict('{"data":{"ndarray":[[9007199254740993]]}}'),
      'model throws': predict({ strData: 'fail' }),
    },
  },
];
