import {
  contentsOf,
  descend,
  encode,
  encodeAll,
  encodeInteger,
  type Field,
  fieldsOf,
  textsOf,
} from '../../codecs/protobuf/fields.js';

// Field numbers of ONNX's messages.
const MODEL = { graph: 7 };
const GRAPH = { node: 1, input: 11, output: 12, valueInfo: 13 };
const NODE = { input: 1, output: 2, opType: 4, attribute: 5 };
const ATTRIBUTE = { ints: 8, strings: 9 };
const VALUE = { name: 1, type: 2 };
const TYPE = { tensor: 1 };
const TENSOR = { elementType: 1, shape: 2 };
const SHAPE = { dimension: 1 };
const DIMENSION = { size: 1 };
const FLOAT = 1;

const CLASSIFIERS = ['LinearClassifier', 'SVMClassifier', 'TreeEnsembleClassifier'];

/** A model ready for the runtime, and what the runtime's own metadata would not tell about it. */
export interface PreparedModel {
  readonly bytes: Uint8Array;
  /** Inputs and outputs that declare a shape. The runtime reports a scalar and an unknown rank alike. */
  readonly ranked: ReadonlySet<string>;
  /** Classifiers' labels. There is one per row, though LightGBM's exporter declares just one. */
  readonly labels: ReadonlySet<string>;
}

interface GraphNode {
  readonly field: Field;
  readonly fields: readonly Field[];
  readonly opType: string;
  readonly input: string;
  readonly output: string;
}

/** Throws if the bytes are no ONNX model. */
export function prepareModel(bytes: Uint8Array): PreparedModel {
  const model = fieldsOf(bytes);
  const graph = descend(model, MODEL.graph);
  if (!graph) throw new Error('it has no graph');
  const nodes = graph.filter((field) => field.number === GRAPH.node).map(readNode);

  const ranked = [...contentsOf(graph, GRAPH.input), ...contentsOf(graph, GRAPH.output)]
    .map(fieldsOf)
    .filter((value) => descend(value, VALUE.type, TYPE.tensor, TENSOR.shape))
    .flatMap((value) => textsOf(value, VALUE.name));
  const labels = nodes.filter((node) => CLASSIFIERS.includes(node.opType)).flatMap((node) => chainFrom(node, nodes));
  const facts = { ranked: new Set(ranked), labels: new Set(labels.map((node) => node.output)) };

  if (!nodes.some((node) => node.opType === 'ZipMap')) return { bytes, ...facts };
  const edited = encodeAll(MODEL.graph, bypassZipMaps(graph, nodes));
  return {
    bytes: Buffer.concat(model.map((field) => (field.number === MODEL.graph ? edited : field.encoded))),
    ...facts,
  };
}

function readNode(field: Field): GraphNode {
  const fields = fieldsOf(field.content ?? new Uint8Array());
  const first = (number: number) => textsOf(fields, number)[0] ?? '';
  return { field, fields, opType: first(NODE.opType), input: first(NODE.input), output: first(NODE.output) };
}

/** A node, and those that only pass its first output on. A graph lists its nodes in dependency order. */
function chainFrom(start: GraphNode, nodes: readonly GraphNode[]): GraphNode[] {
  const chain = new Map([[start.output, start]]);
  for (const node of nodes) {
    if ((node.opType === 'Identity' || node.opType === 'Cast') && chain.has(node.input)) chain.set(node.output, node);
  }
  return [...chain.values()];
}

/**
 * ZipMap turns a probability matrix into a list of maps, which the binding cannot return.
 * Each becomes an Identity, so that the matrix comes out under the name that the maps had.
 */
function bypassZipMaps(graph: readonly Field[], nodes: readonly GraphNode[]): Uint8Array[] {
  const replaced = new Map<Field, Uint8Array>();
  const classesOf = new Map<string, number>();
  for (const zipMap of nodes.filter((node) => node.opType === 'ZipMap')) {
    for (const { field, input, output } of chainFrom(zipMap, nodes)) {
      const identity = [encode(NODE.input, input), encode(NODE.output, output), encode(NODE.opType, 'Identity')];
      replaced.set(field, encodeAll(GRAPH.node, identity));
      classesOf.set(output, countClasses(zipMap));
    }
  }
  return graph.map((field) => {
    if (field.content && (field.number === GRAPH.output || field.number === GRAPH.valueInfo)) {
      const [name = ''] = textsOf(fieldsOf(field.content), VALUE.name);
      const classes = classesOf.get(name);
      if (classes !== undefined) return encode(field.number, encode(VALUE.name, name), matrixType(classes));
    }
    return replaced.get(field) ?? field.encoded;
  });
}

/** ZipMap's only attribute is its list of class labels. */
function countClasses(zipMap: GraphNode): number {
  let count = 0;
  for (const { number, content } of contentsOf(zipMap.fields, NODE.attribute).flatMap(fieldsOf)) {
    // In a packed list, each integer has one byte without the continuation bit.
    if (number === ATTRIBUTE.ints && content) count += content.filter((byte) => byte < 0x80).length;
    else if (number === ATTRIBUTE.ints || number === ATTRIBUTE.strings) count++;
  }
  return count;
}

function matrixType(columns: number): Uint8Array {
  const dimensions = [encode(SHAPE.dimension), encode(SHAPE.dimension, encodeInteger(DIMENSION.size, columns))];
  const tensor = encode(TYPE.tensor, encodeInteger(TENSOR.elementType, FLOAT), encodeAll(TENSOR.shape, dimensions));
  return encode(VALUE.type, tensor);
}
