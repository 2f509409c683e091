import { randomUUID } from 'node:crypto';
import type { Captured } from '../../codecs/capture.js';
import { flat, nested, rowLists } from '../../codecs/json/from-tensor.js';
import type { Writable } from '../../codecs/json/write.js';
import { writeJson } from '../../codecs/json/write.js';
import type { CaptureSettings } from '../../config/records-schema.js';
import type { HttpMessage } from '../../core/message.js';
import { commonRows } from '../../core/rows.js';
import type { Tensor } from '../../core/tensor.js';
import { withNames, writeColumns, writeRows, writeRowwise } from '../../protocols/shared/json/instances.js';
import { asText } from '../../protocols/shared/v2/payload.js';

// A captured call as binary CloudEvents, with the attributes that KServe's and Seldon's loggers give theirs.

const BASE64 = { bytes: 'b64' } as const;

type Kind = 'request' | 'response';

const BODIES: Record<
  CaptureSettings['protocol'],
  (kind: Kind, tensors: readonly Tensor[], call: Captured) => Writable
> = {
  v2(kind, tensors, { id, model }) {
    const entries = withNames(tensors, kind === 'request' ? 'input-' : 'output-').map((tensor) => {
      const { name, datatype, shape, parameters, data } = asText(tensor);
      return { name, datatype, shape, parameters, data: flat({ ...tensor, data, mediaType: undefined }) };
    });
    return kind === 'request' ? { id, inputs: entries } : { id, model_name: model, outputs: entries };
  },
  'kserve-v1': (kind, tensors, { table }) =>
    kind === 'request'
      ? { instances: table === 'ordered' ? rowLists(tensors, BASE64) : writeRows(tensors, false, BASE64) }
      : { predictions: writeRowwise({ outputs: tensors }, BASE64) },
  seldon: (_, tensors) =>
    tensors.length === 1
      ? { data: { ndarray: nested(tensors[0]!, BASE64) } }
      : commonRows(tensors) === undefined
        ? { jsonData: writeColumns(tensors, true, BASE64) }
        : { data: { names: tensors.map(({ name }) => name), ndarray: rowLists(tensors, BASE64) } },
};

/** The events that one call makes. */
export function kindsOf({ events }: CaptureSettings, isAnswered: boolean): Kind[] {
  const kinds: Kind[] = isAnswered ? ['request', 'response'] : ['request'];
  return kinds.filter((kind) => events === 'all' || events === kind);
}

export function eventsOf(call: Captured, settings: CaptureSettings): HttpMessage[] {
  const { protocol } = settings;
  const { id, model, servedBy = model, identity, time, ms } = call;
  const isSeldon = protocol === 'seldon';
  return kindsOf(settings, call.outputs !== undefined).map((kind) => {
    const tensors = kind === 'request' ? call.inputs : call.outputs!;
    const headers = {
      'content-type': 'application/json',
      'ce-specversion': '1.0',
      'ce-type': `${isSeldon ? 'io.seldon' : 'org.kubeflow'}.serving.inference.${kind}`,
      'ce-id': isSeldon ? randomUUID() : id,
      'ce-requestid': id,
      'ce-source': `/tensorgate/${encodeURIComponent(model)}`,
      'ce-time': new Date(kind === 'request' ? time - ms : time).toISOString(),
      'ce-inferenceservicename': encodeURIComponent(model),
      'ce-namespace': 'default',
      'ce-endpoint': 'default',
      'ce-component': 'predictor',
      'ce-modelid': encodeURIComponent(servedBy),
      'ce-protocol': protocol,
      'ce-identity': identity,
    };
    return { headers, body: writeJson(BODIES[protocol](kind, tensors, call)) };
  });
}
