import { startTorchserve } from '../peers/index.js';
import { type Call, get, post, postForm, postMultipart, type Session } from './calls.js';

const manage = (path: string): Call => ({ ...get(path), management: true });

const DESCRIBE = '/predictions/describe';
const INSTANCES = {
  instances: [
    [1, 2],
    [3, 5],
  ],
};

export const torchserve: Session[] = [
  {
    start: () => startTorchserve({ workflow: true }),
    calls: {
      ping: get('/ping'),
      'model list': manage('/models'),
      'model description': manage('/models/double'),
      'workflow list': manage('/workflows'),
      predict: post('/predictions/double', [1, 2.5]),
      'predict, version': post('/predictions/double/1.0', [1, 2.5]),
      'predict, PUT': { method: 'PUT', path: '/predictions/double', body: '[1,2.5]' },
      'predict, bare NaN': post('/predictions/double', '[NaN,1]'),
      invocations: post('/invocations?model_name=double', [1, 2.5]),
      explain: post('/explanations/double', [1, 3]),
      workflow: post('/wfpredict/quadruple', [1, 2.5]),
      'handler sees JSON': post(DESCRIBE, { a: 1 }),
      'handler sees malformed JSON': post(DESCRIBE, '{"a":'),
      'handler sees text': post(DESCRIBE, 'hi', 'text/plain'),
      'handler sees bytes': post(DESCRIBE, Buffer.from([0xff, 0]), 'application/octet-stream'),
      'handler sees a form': postForm(DESCRIBE, { data: 'hi' }),
      'handler sees multipart': postMultipart(DESCRIBE, { data: 'hi', extra: '1' }),
      'model throws': post('/predictions/double', ['a']),
      'workflow throws': post('/wfpredict/quadruple', ['a']),
      'unknown model': post('/predictions/missing', [1]),
      'unknown model, description': manage('/models/missing'),
      'unknown version': post('/predictions/double/9.0', [1]),
      'unknown workflow': post('/wfpredict/missing', [1]),
      'no model name': post('/invocations', [1]),
    },
  },
  {
    setup: 'json envelope',
    start: () => startTorchserve({ envelope: 'json' }),
    calls: {
      instances: post('/predictions/double', INSTANCES),
      'instances, explain': post('/explanations/double', INSTANCES),
      'no instances': post('/predictions/double', [1, 2]),
    },
  },
  {
    setup: 'token auth',
    start: () => startTorchserve({ tokenAuth: true }),
    calls: { 'no token': post('/predictions/double', [1]), 'no token, ping': get('/ping') },
  },
];
