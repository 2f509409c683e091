import { expect, onTestFinished, test } from 'vitest';
import { client } from '../support/http.js';
import { resend } from '../support/recorded.js';
import { serve } from './backends.js';
import { HTTP_CLIENTS } from './clients.js';
import { parse } from './json.js';
import { echoModel } from './model.js';
import { recording } from './recorded.js';
import { kserve, mlflow, mlflow1, seldon } from './servers/python.js';
import { mlserver, triton } from './servers/v2.js';

const inputs = [{ name: 'X', datatype: 'FP32', shape: [-1, 4] }];

test.each([
  ['triton', triton, 'v2', ['infer', 'malformed JSON', 'wrong width', 'wrong datatype', 'wrong input name']],
  ['mlserver', mlserver, 'v2', ['infer', 'infer, binary', 'bare NaN', 'malformed JSON']],
  ['kserve', kserve, 'kserve-v1', ['v1 predict', 'v1 predict, charset', 'v1 bare NaN', 'v1 instances not a list']],
  ['seldon', seldon, 'seldon', ['ndarray', 'no payload', 'malformed JSON', 'no content type']],
  ['mlflow', mlflow, 'mlflow', ['inputs', 'bare array', 'malformed JSON', 'pandas-split']],
  ['mlflow1', mlflow1, 'mlflow1', ['inputs', 'dataframe_split', 'malformed JSON', 'unsupported media type']],
])(
  'the fake %s takes and refuses what the real one did, and its client reads the real one',
  async (server, fake, protocol, names) => {
    const { exchanges } = recording(server);
    const { url, close } = await serve(fake, echoModel({ inputs, outputs: inputs }), true);
    const http = client(url);
    onTestFinished(() => Promise.all([http.close(), close()]));
    for (const name of names) {
      expect((await resend(http, exchanges[name])).status, name).toBe(exchanges[name].reply.status);
    }

    const { read, error } = HTTP_CLIENTS[protocol];
    const text = exchanges[names[0]].reply.body;
    expect(Object.values(read({ text, bytes: Buffer.from(text), headers: {} }, {}))[0]).toHaveLength(2);
    const failure = exchanges['model throws in a worker'] ?? exchanges['v1 model throws'] ?? exchanges['model throws'];
    expect(error(parse(failure.reply.body))).toEqual(expect.any(String));
  },
);
