export type Path = readonly (string | number)[];

export function valueAt(root: unknown, path: Path): unknown {
  const step = (value: unknown, key: string | number) =>
    typeof value === 'object' && value !== null ? (value as Record<string | number, unknown>)[key] : undefined;
  return path.reduce(step, root);
}

export function entriesAt(root: unknown, path: Path): [string | number, unknown][] {
  const value = valueAt(root, path);
  if (Array.isArray(value)) return [...value.entries()];
  return typeof value === 'object' && value !== null ? Object.entries(value) : [];
}
