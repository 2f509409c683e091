export type Child = Node | string | undefined | false;

/** Makes an element. A string child becomes a text node, which is why no name or answer can turn into markup. */
export function h<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  properties: Partial<HTMLElementTagNameMap[Tag]> | string = {},
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === 'string' ? { className: properties } : properties);
  fill(element, ...children);
  return element;
}

export function fill(element: Element, ...children: Child[]): void {
  element.replaceChildren(...children.filter((child) => child !== undefined && child !== false));
}

export function svg(
  tag: string,
  attributes: Readonly<Record<string, string | number>>,
  ...children: Child[]
): SVGElement {
  const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  fill(element, ...children);
  return element;
}

export function table(head: readonly string[], rows: readonly (readonly Child[])[]): HTMLElement | undefined {
  const row = (tag: 'th' | 'td', cells: readonly Child[]) => h('tr', {}, ...cells.map((cell) => h(tag, {}, cell)));
  return rows.length > 0 ? h('table', {}, row('th', head), ...rows.map((cells) => row('td', cells))) : undefined;
}

export function card(title: string, ...children: Child[]): HTMLElement {
  return h('section', { className: 'card', ariaLabel: title }, h('h2', {}, title), ...children);
}

/** A row of radio buttons, which brings the arrow keys with it. */
export function choices<Choice extends string>(
  legend: string,
  all: readonly Choice[],
  first: Choice,
  onChoose: (choice: Choice) => void,
): HTMLElement {
  const option = (choice: Choice) => {
    const input = h('input', { type: 'radio', name: legend, className: 'unseen', checked: choice === first });
    input.onchange = () => onChoose(choice);
    return h('label', {}, input, choice);
  };
  return h('fieldset', { className: 'choices', ariaLabel: legend }, ...all.map(option));
}

/** Text that may scroll, and so has to be reachable by keyboard. */
export function codeBlock(text: string): HTMLElement {
  const limit = 100_000;
  const rest = text.length - limit;
  return h('pre', { tabIndex: 0 }, text.slice(0, limit), rest > 0 && `\n… and ${rest} more characters`);
}

export function problem(error: unknown): HTMLElement {
  if (error instanceof TypeError) return h('p', 'bad', `The gateway does not answer (${error.message}).`);
  return h('p', 'bad', error instanceof Error ? error.message : String(error));
}
