import type { Draft } from './draft.js';

/** Names that a URL, YAML or JavaScript would take for something else. */
const RESERVED_NAMES = ['', '.', '..', '<<', '__proto__'];

export function backendName({ backends }: Draft, wanted: string): string {
  return unique(wanted.replace(/[^\w.-]/g, '-'), 'backend', backends);
}

export function modelName({ models }: Draft, wanted: string): string {
  return unique(wanted.replace(/[/:\p{Cc}]/gu, '-'), 'model', models);
}

export function unique(wanted: string, otherwise: string, others: readonly { readonly name: string }[]): string {
  const base = RESERVED_NAMES.includes(wanted) ? otherwise : wanted;
  let name = base;
  for (let count = 2; others.some((other) => other.name === name); count++) name = `${base}-${count}`;
  return name;
}
