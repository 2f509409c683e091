import { apiKey, BASE, send } from './api.js';
import { type Child, h } from './dom.js';

export function signInForm(onKey: () => void): HTMLElement {
  const wasRefused = apiKey.get() !== null;
  apiKey.forget();
  // A header cannot carry any other character.
  const input = h('input', { type: 'password', required: true, pattern: '[ -~\\xa0-\\xff]+', autocomplete: 'off' });
  const form = h(
    'form',
    'card sign-in',
    h('h1', {}, 'This gateway needs a key'),
    h('p', 'muted', 'You will see the models that your key may use. It is kept until you close this tab.'),
    h('label', 'stack', 'API key', input),
    wasRefused && h('p', { className: 'bad', role: 'alert' }, 'That key was not accepted.'),
    h('div', {}, h('button', 'primary', 'Continue')),
  );
  form.onsubmit = (event) => {
    event.preventDefault();
    apiKey.set(input.value.trim());
    onKey();
  };
  return form;
}

export function headerLinks(keyed: boolean): Child[] {
  const openApi = h('a', { href: `${BASE}/openapi.json` }, 'OpenAPI');
  if (!keyed) return [openApi];
  // A plain link cannot carry the key.
  openApi.onclick = async (event) => {
    event.preventDefault();
    const href = URL.createObjectURL(await (await send('/openapi.json')).blob());
    h('a', { href, download: 'openapi.json' }).click();
    URL.revokeObjectURL(href);
  };
  const forget = h('button', 'quiet', 'Forget key');
  forget.onclick = () => {
    apiKey.forget();
    location.reload();
  };
  return [openApi, ' ', forget];
}
