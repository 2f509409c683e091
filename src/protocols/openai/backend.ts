import { decodeBase64 } from '../../codecs/json/base64.js';
import { dig, listAt } from '../../codecs/json/fields.js';
import { parseJson } from '../../codecs/json/read.js';
import { readTensor } from '../../codecs/json/read-tensor.js';
import type { Writable } from '../../codecs/json/write.js';
import { badReply } from '../../core/errors.js';
import type { Json } from '../../core/json.js';
import { tensorFromRaw } from '../../core/raw.js';
import { concatRows } from '../../core/rows.js';
import type { Tensor } from '../../core/tensor.js';
import { sameShape } from '../../core/tensor.js';
import type { Backend } from '../http.js';
import { isEventStream, jsonMessage } from '../shared/http/messages.js';
import { byIndex } from '../shared/text/answers.js';
import { optionsIn, refuseOptions, TEXT_HINTS } from '../shared/text/options.js';
import { textsIn, withModel } from '../shared/text/requests.js';
import { answersAt, textFailure, usageIn } from '../shared/text/servers.js';
import { textSignature } from '../shared/text/signatures.js';

export function openaiBackend({ maxRows }: { readonly maxRows: number }): Backend {
  return {
    protocol: 'openai',
    operations: ['predict', 'relay'],
    parameters: true,
    hints: TEXT_HINTS,
    takesText: true,
    relays: () => 'freely',
    addressed: withModel,
    isStream: isEventStream,
    path: ({ operation, relay }) => (operation === 'relay' ? relay!.path.replace(/^\/v1|\/$/g, '') : '/embeddings'),

    encode(request) {
      // A caller of this protocol has its options among the extras, which go on as they are.
      if (!request.extras) refuseOptions('openai', { ...optionsIn(request.parameters), normalize: undefined });
      const own = { model: request.model, input: textsIn(request), encoding_format: 'base64' };
      return jsonMessage(new Map<string, Writable>([...Object.entries(own), ...(request.extras ?? [])]));
    },

    decode(reply, { inputs }) {
      const json = parseJson(reply.body);
      const data = listAt(dig(json, 'data'), '"data"');
      const rows = byIndex(data, inputs[0]?.shape[0] ?? data.length).map((item) => vectorOf(item.get('embedding')));
      if (!rows.every(({ shape }) => shape.length === 2 && sameShape(shape, rows[0]!.shape))) {
        throw badReply('its embeddings are not vectors of one length');
      }
      return { outputs: rows.length > 0 ? [concatRows(rows)] : [], tokens: usageIn(json) };
    },

    failure: (reply) => textFailure(reply),
    describe: async () => ({ maxRows, ...textSignature('embed') }),
    healthy: answersAt('/models'),
  };
}

/** Some servers send floats although base64 was asked for. */
function vectorOf(json: Json | undefined): Tensor {
  if (typeof json !== 'string') return readTensor('embedding', [json ?? null], 'FP32');
  return tensorFromRaw('embedding', 'FP32', [1, -1], decodeBase64(json, 'an embedding'));
}
