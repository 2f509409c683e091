import { expect, test } from 'vitest';
import { encode, encodeAll, encodeInteger, fieldsOf } from '../../codecs/protobuf/fields.js';
import { ATTRIBUTE, edited, listIn, NODE, node, nodesOf } from './proto.js';

/** As exporters write one: not packed. */
function list(name, values) {
  const items = values.map((value) => encodeInteger(ATTRIBUTE.ints, value));
  return encodeAll(NODE.attribute, [encode(ATTRIBUTE.name, name), ...items]);
}

const forest = () =>
  fieldsOf(
    node(
      'TreeEnsembleClassifier',
      ['X'],
      ['label', 'scores'],
      list('classlabels_int64s', [7, 300]),
      list('nodes_nodeids', [...Array(10_000).keys()]),
    ),
  );

test("a forest's lists are not read until one is asked for", () => {
  const [read] = nodesOf(forest());
  expect(read.attributes.get('nodes_nodeids').fields).toHaveLength(1);
  expect(listIn(read, /^classlabels_/)).toEqual(['7', '300']);
});

test('a node that an edit has left alone is not read again', () => {
  const graph = forest();
  const [kept, added] = nodesOf(edited(graph, new Map(), [node('Identity', ['label'], ['copy'])]));
  expect(kept).toBe(nodesOf(graph)[0]);
  expect(added.opType).toBe('Identity');
});
