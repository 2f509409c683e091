import type { Composed } from '../wire.js';
import { choices, codeBlock, fill, h } from './dom.js';

export interface Snippets {
  readonly element: HTMLElement;
  /** A request's lines, or the reason why there is no request yet. */
  show(request: Composed | Error): void;
}

export function snippets(): Snippets {
  let language: 'curl' | 'Python' = 'curl';
  let current: Composed | Error | undefined;
  const place = h('div', 'snippet');
  const copy = h('button', { type: 'button', className: 'quiet', ariaLive: 'polite' }, 'Copy');
  const line = () => (current instanceof Error ? undefined : current?.[language === 'curl' ? 'curl' : 'python']);

  function render(): void {
    const text = line();
    copy.hidden = text === undefined;
    copy.textContent = 'Copy';
    fill(place, current instanceof Error ? h('p', 'muted', current.message) : codeBlock(text ?? ''));
  }

  copy.onclick = async () => {
    try {
      await navigator.clipboard.writeText(line() ?? '');
      copy.textContent = 'Copied';
    } catch {
      // Browsers keep the clipboard from pages on plain HTTP, other than on localhost.
      getSelection()?.selectAllChildren(place);
      copy.textContent = 'Selected';
    }
  };
  const languages = choices('Language', ['curl', 'Python'], 'curl', (choice) => {
    language = choice;
    render();
  });
  return {
    element: h(
      'section',
      'card',
      h('div', 'row spread', h('div', 'row', h('h2', {}, 'From code'), languages), copy),
      place,
    ),
    show(request) {
      current = request;
      render();
    },
  };
}
