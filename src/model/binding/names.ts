import { badRequest, quote, quoteAll } from '../../core/errors.js';
import type { Payload } from '../../core/inference.js';
import type { InputSpec } from '../../core/signature.js';
import type { Tensor } from '../../core/tensor.js';

export type Finder = (name: string) => Tensor | undefined;

/**
 * Looks up what was sent by a declared name. A table's header is typed by people, so there a name that differs only
 * in case or spaces counts too, if it can mean nothing else.
 */
export function finderOf({ inputs: tensors, table }: Payload, specs: readonly InputSpec[]): Finder {
  const exact = new Map(tensors.map((tensor) => [tensor.name, tensor]));
  if (table !== 'ordered') return (name) => exact.get(name);

  let alike: { sent: Map<string, string[]>; declared: Map<string, string[]> } | undefined;
  return (name) => {
    if (exact.has(name)) return exact.get(name);
    alike ??= { sent: grouped([...exact.keys()]), declared: grouped(specs.flatMap(namesTakenBy)) };
    const rivals = (alike.declared.get(loosely(name)) ?? []).filter((other) => other !== name);
    const sent = (alike.sent.get(loosely(name)) ?? []).filter((column) => !rivals.includes(column));
    if (sent.length > 1) throw badRequest(`the columns ${quoteAll(sent)} could each be ${quote(name)}; rename one`);
    return sent.length === 1 && rivals.every((rival) => exact.has(rival)) ? exact.get(sent[0]!) : undefined;
  };
}

/** The names of an input's columns, or else its own. */
export function namesTakenBy({ name, columns }: InputSpec): readonly string[] {
  return typeof columns === 'object' ? columns : [name];
}

export function namesOf(items: readonly { readonly name: string }[]): string {
  return quoteAll(items.map(({ name }) => name));
}

export function loosely(name: string): string {
  return name.trim().toLowerCase();
}

function grouped(names: readonly string[]): Map<string, string[]> {
  const groups = new Map<string, string[]>();
  for (const name of names) {
    const key = loosely(name);
    if (!groups.get(key)?.push(name)) groups.set(key, [name]);
  }
  return groups;
}
