import { parquetSchema, type SchemaElement, type SchemaTree } from 'hyparquet';

/** A list takes two levels. */
const MAX_DEPTH = 128;

/** A file's schema as one tree. The library's own lookup builds another for each column that it is asked about. */
export class Schema {
  readonly root: SchemaTree;
  readonly #children = new Map<SchemaTree, ReadonlyMap<string, SchemaTree>>();

  constructor(elements: SchemaElement[]) {
    refuseDeep(elements);
    this.root = parquetSchema({ schema: elements });
  }

  /** The nodes from the root to a leaf. */
  pathTo(names: readonly string[]): SchemaTree[] {
    const path = [this.root];
    for (const name of names) {
      const node = path.at(-1)!;
      if (!this.#children.has(node))
        this.#children.set(node, new Map(node.children.map((child) => [child.element.name, child])));
      const child = this.#children.get(node)!.get(name);
      if (!child) throw new Error('a row group has a column that the schema lacks');
      path.push(child);
    }
    return path;
  }
}

/** Each node of the tree holds the names of all those above it. */
function refuseDeep(elements: readonly SchemaElement[]): void {
  const childrenLeft: number[] = [];
  for (const { num_children: count = 0 } of elements) {
    while (childrenLeft.at(-1) === 0) childrenLeft.pop();
    if (childrenLeft.length > 0) childrenLeft[childrenLeft.length - 1]!--;
    if (count > 0 && childrenLeft.push(count) > MAX_DEPTH)
      throw new Error(`its schema is more than ${MAX_DEPTH} levels deep`);
  }
}
