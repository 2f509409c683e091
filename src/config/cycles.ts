import type { Path } from './paths.js';
import type { Problem } from './problems.js';

/** A place in the config that leads to another model or step. */
export type Link = readonly [path: Path, target: string];

/** The links by which a walk from any of `names` comes back to where it has been. */
export function cycles(names: readonly string[], linksOf: (name: string) => readonly Link[]): Problem[] {
  const problems: Problem[] = [];
  const done = new Set<string>();
  const visit = (name: string, trail: readonly string[]): void => {
    if (done.has(name)) return;
    const route = [...trail, name];
    for (const [path, target] of linksOf(name).filter(([, each]) => names.includes(each))) {
      const loop = [...route.slice(route.indexOf(target)), target];
      if (route.includes(target)) problems.push({ path, message: `this makes a cycle: ${loop.join(' > ')}` });
      else visit(target, route);
    }
    done.add(name);
  };
  for (const name of names) visit(name, []);
  return problems;
}
