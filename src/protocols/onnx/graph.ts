import { descend, encodeAll, fieldsOf, integersOf } from '../../codecs/protobuf/fields.js';
import type { InputSpec } from '../../core/signature.js';
import type { Graph } from './proto.js';
import { MODEL } from './proto.js';
import {
  givenOnly,
  optionalInputsOf,
  withoutMaps,
  withoutSequences,
  withoutZipMaps,
  withPortableLocale,
} from './rewrites.js';

/** A model ready for the runtime, and what the runtime's own metadata would not tell about it. */
export interface PreparedModel {
  /** As it was exported. */
  readonly graph: Graph;
  readonly optionalInputs: readonly InputSpec[];
  /** The model for runs that give exactly these of its optional inputs. */
  bytesFor(given: readonly string[]): Uint8Array;
}

/** Throws if the bytes are no ONNX model. */
export function prepareModel(bytes: Uint8Array): PreparedModel {
  const model = fieldsOf(bytes);
  const graph = descend(model, MODEL.graph);
  if (!graph) throw new Error('it has no graph');
  const rewritten = withoutSequences(withPortableLocale(withoutMaps(withoutZipMaps(graph))));
  return {
    graph,
    optionalInputs: optionalInputsOf(graph, Number(integersOf(model, MODEL.irVersion)[0] ?? 0)),
    bytesFor(given) {
      const final = givenOnly(rewritten, given);
      if (final.length === graph.length && final.every((field, at) => field === graph[at])) return bytes;
      const encoded = encodeAll(
        MODEL.graph,
        final.map((field) => field.encoded),
      );
      return Buffer.concat(model.map((field) => (field.number === MODEL.graph ? encoded : field.encoded)));
    },
  };
}
