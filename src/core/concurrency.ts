/** Maps in order with at most `width` tasks running. After a failure it starts no more. */
export async function mapLimited<Item, Result>(
  items: readonly Item[],
  width: number,
  task: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const results = new Array<Result>(items.length);
  let next = 0;
  async function work(): Promise<void> {
    while (next < items.length) {
      const at = next++;
      try {
        results[at] = await task(items[at]!);
      } catch (error) {
        next = items.length;
        throw error;
      }
    }
  }
  await Promise.all(Array.from({ length: Math.min(width, items.length) }, work));
  return results;
}

/** Does the work on the first call, and gives every call its outcome. */
export function lazily<Result>(work: () => Result | Promise<Result>): () => Promise<Result> {
  let result: Promise<Result> | undefined;
  return () => {
    result ??= (async () => work())();
    return result;
  };
}
