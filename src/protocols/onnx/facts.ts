import { contentsOf, fieldsAmong, textsOf } from '../../codecs/protobuf/fields.js';
import type { OutputSpec } from '../../core/signature.js';
import type { Graph, GraphNode } from './proto.js';
import { ATTRIBUTE, GRAPH, listIn, messagesIn, nodesOf, subgraphsOf, TENSOR, valuesOf } from './proto.js';

// What a graph shows that the runtime's metadata does not.

const CLASSIFIERS = ['LinearClassifier', 'SVMClassifier', 'TreeEnsembleClassifier'];

/** Operators whose results have a size that depends on the values of their input. */
const SIZED_BY_VALUES = ['NonZero', 'NonMaxSuppression', 'Compress', 'Unique', 'StringSplit'];

/** A node, and those that only pass one of its outputs on, with the name under which each gives it. */
export function chainFrom(start: GraphNode, output: number, nodes: readonly GraphNode[]): Map<string, GraphNode> {
  const chain = new Map([[start.outputs[output] ?? '', start]]);
  // A graph lists its nodes in dependency order.
  for (const each of nodes) {
    const passesOn = ['Identity', 'Cast', 'Normalizer'].includes(each.opType) && chain.has(each.inputs[0]!);
    if (passesOn) chain.set(each.outputs[0]!, each);
  }
  return chain;
}

/** By the name of each value of which something is known. */
export function factsOf(graph: Graph): Map<string, Pick<OutputSpec, 'rowAxis' | 'shared' | 'labels'>> {
  const nodes = nodesOf(graph);
  const facts = new Map<string, Pick<OutputSpec, 'rowAxis' | 'shared' | 'labels'>>();
  const { varying, sizedByValues } = trace(graph, nodes);
  for (const { name } of valuesOf(graph, GRAPH.output)) {
    if (sizedByValues.has(name)) facts.set(name, { rowAxis: 'none' });
    else if (!varying.has(name)) facts.set(name, { shared: true });
  }
  for (const each of nodes) {
    const isClassifier = CLASSIFIERS.includes(each.opType);
    if (!isClassifier && each.opType !== 'ZipMap') continue;
    const labels = listIn(each, /^classlabels_/);
    // A classifier has one label per row, though LightGBM's exporter declares just one.
    if (isClassifier) for (const name of chainFrom(each, 0, nodes).keys()) facts.set(name, { rowAxis: 0 });
    for (const name of chainFrom(each, isClassifier ? 1 : 0, nodes).keys()) facts.set(name, { rowAxis: 0, labels });
  }
  return facts;
}

/** Which values can differ from call to call, and which have a size that the inputs' sizes do not settle. */
function trace(graph: Graph, nodes: readonly GraphNode[]): { varying: Set<string>; sizedByValues: Set<string> } {
  const inputs = valuesOf(graph, GRAPH.input).map(({ name }) => name);
  const [varying, fromValues, sizedByValues] = [new Set(inputs), new Set(inputs), new Set<string>()];
  for (const each of nodes) {
    const { opType, inputs } = each;
    // A subgraph may read any value of the graph around it.
    const isOpaque = subgraphsOf(each).length > 0 || /^(Random|Multinomial|Bernoulli)/.test(opType);
    const readsValues = isOpaque || inputs.some((name) => fromValues.has(name));
    const sizers = opType.startsWith('Scatter') ? inputs.slice(0, 1) : inputs;
    const isSized = (readsValues && sizesByValues(each)) || sizers.some((name) => sizedByValues.has(name));
    for (const name of each.outputs) {
      if (isOpaque || inputs.some((input) => varying.has(input))) varying.add(name);
      if (isSized || (readsValues && opType !== 'Shape' && opType !== 'Size')) fromValues.add(name);
      if (isSized) sizedByValues.add(name);
    }
  }
  return { varying, sizedByValues };
}

function sizesByValues(each: GraphNode): boolean {
  return SIZED_BY_VALUES.includes(each.opType) || subgraphsOf(each).flatMap(nodesOf).some(sizesByValues);
}

/** The files that hold its weights, relative to its own. */
export function externalFilesOf(graph: Graph): string[] {
  const nodes = nodesOf(graph);
  const constants = nodes.flatMap(({ attributes }) =>
    [...attributes.values()].flatMap(({ fields }) => contentsOf(fields, ATTRIBUTE.tensor)),
  );
  const entries = [...contentsOf(graph, GRAPH.initializer), ...constants].flatMap((tensor) =>
    messagesIn(fieldsAmong(tensor, [TENSOR.externalData]), TENSOR.externalData),
  );
  const own = entries.flatMap(([, entry]) => (textsOf(entry, 1)[0] === 'location' ? textsOf(entry, 2) : []));
  return [...new Set([...own, ...nodes.flatMap(subgraphsOf).flatMap(externalFilesOf)])];
}
