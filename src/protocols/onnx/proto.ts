import {
  contentsOf,
  descend,
  encode,
  encodeAll,
  encodeInteger,
  type Field,
  fieldsAmong,
  fieldsOf,
  integersOf,
  textsOf,
} from '../../codecs/protobuf/fields.js';
import type { Datatype } from '../../core/datatype.js';
import type { TensorSpec } from '../../core/signature.js';

// The little of ONNX's format that the gateway reads and writes, by field number.

export const MODEL = { irVersion: 1, graph: 7 };
export const GRAPH = { node: 1, name: 2, initializer: 5, input: 11, output: 12, valueInfo: 13 };
export const NODE = { input: 1, output: 2, opType: 4, attribute: 5 };
export const ATTRIBUTE = {
  name: 1,
  int: 3,
  string: 4,
  tensor: 5,
  graph: 6,
  ints: 8,
  strings: 9,
  typeProto: 14,
  kind: 20,
};
export const TENSOR = { dims: 1, elementType: 2, integers: 7, name: 8, externalData: 13 };
export const TYPE = { tensor: 1, sequence: 4, map: 5, optional: 9 };
const VALUE = { name: 1, type: 2 };
const TENSOR_TYPE = { elementType: 1, shape: 2 };
const DIMENSION = { size: 1 };

/** The number that says which of its fields an attribute uses. */
const ATTRIBUTE_KINDS = { int: 2, string: 3, tensor: 4, graph: 5, typeProto: 13 };

/** By ONNX's number for each. */
export const ELEMENTS: readonly (Datatype | undefined)[] = [
  undefined,
  'FP32',
  'UINT8',
  'INT8',
  'UINT16',
  'INT16',
  'INT32',
  'INT64',
  'BYTES',
  'BOOL',
  'FP16',
  'FP64',
  'UINT32',
  'UINT64',
];

export type Graph = readonly Field[];

export interface GraphNode {
  readonly field: Field;
  readonly fields: readonly Field[];
  readonly opType: string;
  readonly inputs: readonly string[];
  readonly outputs: readonly string[];
  readonly attributes: ReadonlyMap<string, Attribute>;
}

export interface Attribute {
  readonly field: Field;
  /** Without its lists, which in a forest have millions of values. `listIn` reads one. */
  readonly fields: readonly Field[];
}

/** An input, an output, or a note on a value between nodes. */
export interface Value {
  readonly field: Field;
  readonly name: string;
  readonly type: readonly Field[];
}

/** An edited graph keeps the fields of its other nodes, so each is read once. */
const knownNodes = new WeakMap<Field, GraphNode>();

export function nodesOf(graph: Graph): GraphNode[] {
  return graph
    .filter(({ number, content }) => number === GRAPH.node && content)
    .map((field) => knownNodes.get(field) ?? knownNodes.set(field, readNode(field)).get(field)!);
}

function readNode(field: Field): GraphNode {
  const fields = fieldsOf(field.content!);
  const { name, string, tensor, graph } = ATTRIBUTE;
  const attributes = messagesIn(fields, NODE.attribute, [name, string, tensor, graph]);
  return {
    field,
    fields,
    opType: textsOf(fields, NODE.opType)[0] ?? '',
    inputs: textsOf(fields, NODE.input),
    outputs: textsOf(fields, NODE.output),
    attributes: new Map(attributes.map(([field, fields]) => [textsOf(fields, name)[0] ?? '', { field, fields }])),
  };
}

export function subgraphsOf({ attributes }: GraphNode): Graph[] {
  return [...attributes.values()].flatMap(({ fields }) => contentsOf(fields, ATTRIBUTE.graph).map(fieldsOf));
}

/** The weights that it stores, each with its name. */
export function initializersOf(graph: Graph): [Field, string][] {
  return messagesIn(graph, GRAPH.initializer, [TENSOR.name]).map(([field, own]) => [
    field,
    textsOf(own, TENSOR.name)[0] ?? '',
  ]);
}

export function valuesOf(graph: Graph, ...lists: number[]): Value[] {
  return lists
    .flatMap((list) => messagesIn(graph, list))
    .map(([field, fields]) => ({
      field,
      name: textsOf(fields, VALUE.name)[0] ?? '',
      type: descend(fields, VALUE.type) ?? [],
    }));
}

export function messagesIn(fields: readonly Field[], number: number, wanted?: readonly number[]): [Field, Field[]][] {
  return fields.flatMap((field): [Field, Field[]][] =>
    field.number === number && field.content ? [[field, fieldsAmong(field.content, wanted)]] : [],
  );
}

/** The type of the values in an optional or a sequence. */
export function innerType({ type }: Value, kind: number): readonly Field[] | undefined {
  return descend(type, kind, 1);
}

/** Undefined for a type that is no tensor of a V2 datatype. */
export function tensorIn(type: readonly Field[] | undefined): Pick<TensorSpec, 'datatype' | 'shape'> | undefined {
  const tensor = type && descend(type, TYPE.tensor);
  const datatype = tensor && ELEMENTS[Number(integersOf(tensor, TENSOR_TYPE.elementType)[0])];
  if (!datatype) return undefined;
  const dimensions = descend(tensor, TENSOR_TYPE.shape);
  const shape =
    dimensions && messagesIn(dimensions, 1).map(([, own]) => Number(integersOf(own, DIMENSION.size)[0] ?? -1));
  return shape ? { datatype, shape } : { datatype };
}

/** The names or numbers in whichever of a node's attributes has any. */
export function listIn({ attributes }: GraphNode, named: RegExp): string[] {
  const lists = [...attributes].filter(([name]) => named.test(name)).map(([, { field }]) => fieldsOf(field.content!));
  return lists.flatMap((fields) => [
    ...textsOf(fields, ATTRIBUTE.strings),
    ...integersOf(fields, ATTRIBUTE.ints).map(String),
  ]);
}

export function node(
  opType: string,
  inputs: readonly string[],
  outputs: readonly string[],
  ...attributes: Uint8Array[]
): Uint8Array {
  const names = [
    ...inputs.map((name) => encode(NODE.input, name)),
    ...outputs.map((name) => encode(NODE.output, name)),
  ];
  return encodeAll(GRAPH.node, [...names, encode(NODE.opType, opType), ...attributes]);
}

export function attribute(
  name: string,
  kind: keyof typeof ATTRIBUTE_KINDS,
  value: number | string | readonly Uint8Array[],
): Uint8Array {
  const number = ATTRIBUTE[kind];
  const content =
    typeof value === 'number'
      ? encodeInteger(number, value)
      : encode(number, ...(typeof value === 'string' ? [value] : value));
  return encode(
    NODE.attribute,
    encode(ATTRIBUTE.name, name),
    content,
    encodeInteger(ATTRIBUTE.kind, ATTRIBUTE_KINDS[kind]),
  );
}

/** A tensor as an entry of a graph's inputs or outputs. */
export function tensorValue(
  list: number,
  name: string,
  { datatype, shape }: Pick<TensorSpec, 'datatype' | 'shape'>,
): Uint8Array {
  const dimensions = shape?.map((size) => (size < 0 ? encode(1) : encode(1, encodeInteger(DIMENSION.size, size))));
  const parts = [
    encodeInteger(TENSOR_TYPE.elementType, ELEMENTS.indexOf(datatype)),
    ...(dimensions ? [encodeAll(TENSOR_TYPE.shape, dimensions)] : []),
  ];
  return encode(list, encode(VALUE.name, name), encode(VALUE.type, encodeAll(TYPE.tensor, parts)));
}

/** The graph with some of its fields replaced by none or several, and others added at its end. */
export function edited(
  graph: Graph,
  changes: ReadonlyMap<Field, readonly Uint8Array[]>,
  added: readonly Uint8Array[] = [],
): Graph {
  return [...graph.flatMap((field) => changes.get(field)?.flatMap(fieldsOf) ?? [field]), ...added.flatMap(fieldsOf)];
}
