import type { Field } from '../wire.js';
import { h } from './dom.js';
import type { Drafts } from './drafts.js';
import { Numeral, parse, prettyText } from './json.js';

type Kind = 'text' | 'number' | 'boolean' | 'json';

export interface RowForm {
  readonly element: HTMLElement;
  /** The row as JSON text. It throws an error that names a field to mend. */
  read(): string;
  /** Takes values by field, as JSON text. */
  show(values: ReadonlyMap<string, string>): void;
}

interface Control {
  readonly element: HTMLElement;
  read(): string | undefined;
  show(json: string): void;
}

/** A control per field. Values go into the row as they were typed, so no digit is lost. */
export function rowForm(fields: readonly Field[], drafts: Drafts): RowForm {
  const controls = fields.map((field) => control(field, fields.length === 1, drafts));
  return {
    show(values) {
      for (const [at, { name }] of fields.entries()) if (values.has(name)) controls[at]!.show(values.get(name)!);
    },
    element: h('div', 'fields', ...controls.map(({ element }) => element)),
    read() {
      if (fields.length === 1 && fields[0]!.name === '') return controls[0]!.read()!;
      const pairs = controls.flatMap(({ read }, at) => {
        const value = read();
        return value === undefined ? [] : [`${JSON.stringify(fields[at]!.name)}:${value}`];
      });
      return `{${pairs.join(',')}}`;
    },
  };
}

function control(field: Field, isOnly: boolean, drafts: Drafts): Control {
  const kind = kindOf(field);
  const { example, optional, datatype, shape } = field;
  const name = field.name || 'input';
  const typed = (json: string) => (kind === 'text' ? String(parse(json)) : prettyText(json));
  const value = drafts.get(`field ${name}`) ?? (example === undefined ? '' : typed(example));
  const isWide = kind === 'json' || (kind === 'text' && (isOnly || value.length > 30 || value.includes('\n')));
  const options = [...(optional ? [''] : []), 'true', 'false'];
  const input =
    kind === 'boolean'
      ? h('select', {}, ...options.map((text) => h('option', { selected: text === value }, text)))
      : isWide
        ? h('textarea', { value, rows: isOnly ? 5 : 2, spellcheck: false })
        : h('input', { value, autocomplete: 'off', spellcheck: false });
  const rowShape = shape?.slice(Math.abs(shape[0] ?? 0) === 1 ? 1 : 0) ?? [];
  const hints = [datatype, kind === 'json' && (rowShape.length > 0 ? `[${rowShape}]` : 'JSON'), optional && 'optional'];
  const caption = h('span', {}, name, ' ', h('small', 'muted', hints.filter(Boolean).join(' ')));
  const keep = () => drafts.set(`field ${name}`, input.value);
  input.oninput = keep;
  return {
    show(json) {
      // A lone value comes in a list where the model's rows have one.
      input.value = typed(kind === 'json' ? json : json.replace(/^\[(.*)\]$/s, '$1'));
      keep();
    },
    element: h('label', isWide ? 'wide' : '', caption, input),
    read: () => (optional && input.value === '' ? undefined : jsonOf(input.value, kind, name)),
  };
}

function kindOf({ datatype, shape, example }: Field): Kind {
  const value = example === undefined ? undefined : parse(example);
  if (typeof value === 'string') return 'text';
  if (typeof value === 'boolean') return 'boolean';
  if (value instanceof Numeral) return 'number';
  const isScalar = (shape ?? []).every((size, axis) => axis < 2 && (size === 1 || (axis === 0 && size === -1)));
  if (datatype === undefined || !isScalar || value instanceof Map) return 'json';
  if (Array.isArray(value)) return 'json';
  return datatype === 'BYTES' ? 'text' : datatype === 'BOOL' ? 'boolean' : 'number';
}

function jsonOf(typed: string, kind: Kind, name: string): string {
  if (kind === 'text') return JSON.stringify(typed);
  // People write .5 and 5., which JSON does not allow.
  const text =
    kind === 'number'
      ? typed
          .trim()
          .replace(/^(-?)\./, '$10.')
          .replace(/\.$/, '.0')
      : typed;
  const json = parse(text);
  if (kind === 'number' ? json instanceof Numeral || json === null : json !== undefined) return text;
  throw new Error(`${name} needs ${kind === 'number' ? 'a number' : 'JSON, such as [1.5, 2] or "text"'}`);
}
