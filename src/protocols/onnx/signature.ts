import type { InferenceSession } from 'onnxruntime-node';
import { quote } from '../../core/errors.js';
import type { OutputSpec, Signature, TensorSpec } from '../../core/signature.js';
import { factsOf } from './facts.js';
import type { PreparedModel } from './graph.js';
import { GRAPH, nodesOf, tensorIn, valuesOf } from './proto.js';
import { mapInputsOf, sequenceOutputsOf } from './rewrites.js';
import { DATATYPE_OF } from './tensors.js';

type Metadata = InferenceSession.ValueMetadata;

/** `session` is that of the runs which give no optional input. Throws for a model that could never be called. */
export function signatureOf(
  session: InferenceSession,
  model: PreparedModel,
  warn: (message: string) => void,
): Signature {
  const { graph, optionalInputs } = model;
  const declared = new Map(valuesOf(graph, GRAPH.input, GRAPH.output).map((value) => [value.name, value]));
  const specOf = (value: Metadata): TensorSpec | undefined => {
    const datatype = value.isTensor && DATATYPE_OF.get(value.type);
    if (!datatype) return undefined;
    const { name } = value;
    const shape = value.shape.map((size) => (typeof size === 'number' ? size : -1));
    // The runtime reports a scalar and an unknown rank alike.
    return shape.length > 0 || tensorIn(declared.get(name)?.type)?.shape
      ? { name, datatype, shape }
      : { name, datatype };
  };

  const maps = mapInputsOf(graph);
  const inputs = session.inputMetadata.map((value) => {
    const spec = maps.find(({ name }) => name === value.name) ?? specOf(value);
    if (!spec) throw new Error(`its input ${quote(value.name)} is not a tensor of a V2 datatype`);
    return spec;
  });

  const facts = factsOf(graph);
  const hasRows = inputs.some(({ shape }) => shape?.[0] === -1);
  const [rowsName] = session.inputMetadata
    .flatMap((input) => dimensionsOf(input).slice(0, 1))
    .filter((size) => typeof size === 'string');
  const sequences = sequenceOutputsOf(graph);
  const outputs = valuesOf(graph, GRAPH.output).flatMap(({ name }): OutputSpec[] => {
    if (sequences.some((sequence) => sequence.name === name))
      return [{ name, datatype: 'BYTES', shape: [-1], contentType: 'pd_json' }];
    const value = session.outputMetadata.find((output) => output.name === name)!;
    const spec = specOf(value);
    if (!spec) {
      warn(`the ONNX output ${quote(name)} is neither a tensor nor a sequence of tensors, so it is left out`);
      return [];
    }
    const { labels, rowAxis: presumed, shared } = facts.get(name) ?? {};
    const named = rowsName ? dimensionsOf(value).indexOf(rowsName) : -1;
    const rowAxis = shared || (!hasRows && presumed !== 'none') ? undefined : named >= 0 ? named : presumed;
    const shape = typeof rowAxis === 'number' && spec.shape?.length ? spec.shape.with(rowAxis, -1) : spec.shape;
    // A binary classifier may give one score.
    const fits = labels?.length === Math.max(shape?.at(-1) ?? 0, 2);
    return [{ ...spec, shape, rowAxis, shared, labels: fits ? labels : undefined }];
  });
  if (outputs.length === 0) throw new Error('none of its outputs is a tensor of a V2 datatype');

  return {
    inputs: [...inputs, ...optionalInputs],
    outputs,
    anyName: true,
    // A DictVectorizer passes over keys that it has not learned.
    extraColumns: maps.length > 0 ? 'ignore' : undefined,
    sharesScale: nodesOf(graph).some(({ opType }) => opType.startsWith('DynamicQuantize')) || undefined,
    platform: 'onnxruntime_onnx',
  };
}

function dimensionsOf(value: Metadata): readonly (number | string)[] {
  return value.isTensor ? value.shape : [];
}
