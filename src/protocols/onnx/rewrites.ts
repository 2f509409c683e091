import type { Field } from '../../codecs/protobuf/fields.js';
import { descend, encode, encodeAll, encodeInteger, fieldsOf, textsOf } from '../../codecs/protobuf/fields.js';
import type { Datatype } from '../../core/datatype.js';
import type { InputSpec } from '../../core/signature.js';
import { chainFrom } from './facts.js';
import type { Graph, Value } from './proto.js';
import {
  ATTRIBUTE,
  attribute,
  ELEMENTS,
  edited,
  GRAPH,
  initializersOf,
  innerType,
  listIn,
  node,
  nodesOf,
  TENSOR,
  TYPE,
  tensorIn,
  tensorValue,
  valuesOf,
} from './proto.js';

// The runtime's Node binding takes and gives only tensors, and every input on every run. These rewrites turn a graph
// that needs more into one that does not.

type Changes = Map<Field, readonly Uint8Array[]>;

/** ZipMap turns a matrix of probabilities into a list of maps. The matrix comes out under the name that the maps had. */
export function withoutZipMaps(graph: Graph): Graph {
  const nodes = nodesOf(graph);
  const changes: Changes = new Map();
  for (const zipMap of nodes.filter(({ opType }) => opType === 'ZipMap')) {
    const chain = chainFrom(zipMap, 0, nodes);
    const matrix = { datatype: 'FP32', shape: [-1, listIn(zipMap, /^classlabels_/).length] } as const;
    for (const { field, inputs, outputs } of chain.values()) changes.set(field, [node('Identity', inputs, outputs)]);
    for (const { field, name } of valuesOf(graph, GRAPH.output, GRAPH.valueInfo)) {
      if (chain.has(name)) changes.set(field, [tensorValue(field.number, name, matrix)]);
    }
  }
  return edited(graph, changes);
}

/** The inputs that are maps for a DictVectorizer, as matrices with a column per key. A key that is left out is 0. */
export function mapInputsOf(graph: Graph): InputSpec[] {
  const nodes = nodesOf(graph);
  return valuesOf(graph, GRAPH.input).flatMap(({ name, type }) => {
    const [reader, other] = nodes.filter(({ inputs }) => inputs.includes(name));
    const datatype = tensorIn(descend(type, TYPE.map, 2))?.datatype;
    if (!datatype || other || reader?.opType !== 'DictVectorizer') return [];
    const columns = listIn(reader, /_vocabulary$/);
    return [{ name, datatype, shape: [-1, columns.length], columns, default: datatype === 'BYTES' ? '""' : '0' }];
  });
}

export function withoutMaps(graph: Graph): Graph {
  const changes: Changes = new Map();
  for (const spec of mapInputsOf(graph)) {
    const { field, inputs, outputs } = nodesOf(graph).find((each) => each.inputs[0] === spec.name)!;
    changes.set(field, [node('Identity', inputs, outputs)]);
    const input = valuesOf(graph, GRAPH.input).find(({ name }) => name === spec.name)!;
    changes.set(input.field, [tensorValue(GRAPH.input, spec.name, spec)]);
    // These describe the one row that a map makes.
    for (const note of valuesOf(graph, GRAPH.valueInfo)) changes.set(note.field, []);
  }
  return edited(graph, changes);
}

/** StringNormalizer asks for `en_US.UTF-8` by default, which few servers have. This locale changes case in the same way. */
export function withPortableLocale(graph: Graph): Graph {
  const changes: Changes = new Map();
  for (const { field, fields, opType, attributes } of nodesOf(graph)) {
    const stated = attributes.get('locale');
    const locale = textsOf(stated?.fields ?? [], ATTRIBUTE.string)[0] || 'en_US';
    if (opType !== 'StringNormalizer' || !locale.startsWith('en_US') || process.platform !== 'linux') continue;
    const kept = fields.filter((own) => own !== stated?.field);
    changes.set(field, [
      encodeAll(GRAPH.node, [...kept.map(({ encoded }) => encoded), attribute('locale', 'string', 'C.UTF-8')]),
    ]);
  }
  return edited(graph, changes);
}

/** The two outputs that stand in for a sequence: all its values end to end, and each tensor's shape. */
export function partsOfSequence(name: string): [values: string, shapes: string] {
  return [`${name}/values`, `${name}/shapes`];
}

export function sequenceOutputsOf(graph: Graph): Value[] {
  return valuesOf(graph, GRAPH.output).filter((output) => tensorIn(innerType(output, TYPE.sequence)));
}

export function withoutSequences(graph: Graph): Graph {
  const changes: Changes = new Map();
  const added = sequenceOutputsOf(graph).flatMap((output) => {
    const { datatype } = tensorIn(innerType(output, TYPE.sequence))!;
    const own = (part: string) => `${output.name}/${part}`;
    const [values, shapes] = partsOfSequence(output.name);
    changes.set(output.field, [
      tensorValue(GRAPH.output, values, { datatype }),
      tensorValue(GRAPH.output, shapes, { datatype: 'INT64' }),
    ]);
    const scalar = (list: number, part: string, type: Datatype) =>
      tensorValue(list, own(part), { datatype: type, shape: [] });
    const body = [
      encode(GRAPH.name, own('each')),
      scalar(GRAPH.input, 'at', 'INT64'),
      scalar(GRAPH.input, 'going', 'BOOL'),
      tensorValue(GRAPH.input, own('before'), { datatype, shape: [-1] }),
      node('Identity', [own('going')], [own('still going')]),
      node('SequenceAt', [output.name, own('at')], [own('item')]),
      node('Shape', [own('item')], [own('shape')]),
      node('Reshape', [own('item'), own('any length')], [own('flat')]),
      node('Concat', [own('before'), own('flat')], [own('after')], attribute('axis', 'int', 0)),
      scalar(GRAPH.output, 'still going', 'BOOL'),
      tensorValue(GRAPH.output, own('after'), { datatype, shape: [-1] }),
      tensorValue(GRAPH.output, own('shape'), { datatype: 'INT64' }),
    ];
    return [
      vector(own('nothing'), datatype, 0),
      vector(own('any length'), 'INT64', 1, encode(TENSOR.integers, MINUS_ONE)),
      node('SequenceLength', [output.name], [own('length')]),
      node('Loop', [own('length'), '', own('nothing')], [values, shapes], attribute('body', 'graph', body)),
    ];
  });
  return edited(graph, changes, added);
}

const MINUS_ONE = Buffer.from('ffffffffffffffffff01', 'hex');

function vector(name: string, datatype: Datatype | undefined, length: number, ...data: Uint8Array[]): Uint8Array {
  const tensor = [
    encodeInteger(TENSOR.dims, length),
    encodeInteger(TENSOR.elementType, ELEMENTS.indexOf(datatype)),
    ...data,
  ];
  return node('Constant', [], [name], attribute('value', 'tensor', tensor));
}

/** The inputs that a run may leave out: those of optional type, and those with a stored default. */
export function optionalInputsOf(graph: Graph, irVersion: number): InputSpec[] {
  // Before version 4 of the format, every weight had to be listed as an input.
  const stored = new Set(irVersion < 4 ? [] : initializersOf(graph).map(([, name]) => name));
  return valuesOf(graph, GRAPH.input).flatMap((input) => {
    const tensor = tensorIn(stored.has(input.name) ? input.type : innerType(input, TYPE.optional));
    return tensor ? [{ name: input.name, ...tensor, optional: true }] : [];
  });
}

/** The graph for runs that give exactly these of its optional inputs. Each is fed under `feedNameOf` its name. */
export function givenOnly(graph: Graph, given: readonly string[]): Graph {
  const changes: Changes = new Map();
  const first: Uint8Array[] = [];
  for (const [field, name] of initializersOf(graph)) if (given.includes(name)) changes.set(field, []);
  for (const input of valuesOf(graph, GRAPH.input)) {
    const { field, name } = input;
    const inner = innerType(input, TYPE.optional);
    const tensor = tensorIn(inner ?? input.type);
    if (tensor && given.includes(name)) {
      changes.set(field, [tensorValue(GRAPH.input, feedNameOf(name), tensor)]);
      first.push(node(inner ? 'Optional' : 'Identity', [feedNameOf(name)], [name]));
    } else if (inner) {
      changes.set(field, []);
      first.push(
        node(
          'Optional',
          [],
          [name],
          attribute(
            'type',
            'typeProto',
            inner.map(({ encoded }) => encoded),
          ),
        ),
      );
    }
  }
  return [...first.flatMap(fieldsOf), ...edited(graph, changes)];
}

export function feedNameOf(optionalInput: string): string {
  return `${optionalInput}/given`;
}
