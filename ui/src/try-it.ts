import type { ModelDetail } from '../wire.js';
import { send } from './api.js';
import { fill, h, problem } from './dom.js';
import { Editor } from './editor.js';
import { parse } from './json.js';
import { type Output, outputsOf } from './outputs.js';
import { replyView, statusLine } from './result.js';
import { snippets } from './snippets.js';

/** How long typing has to pause before the curl line follows it. */
const SETTLE_MS = 150;

/** The request form with its answer beside it, and the same request as code. */
export function tryIt(model: ModelDetail): { panels: HTMLElement; code: HTMLElement } {
  const code = snippets();
  const path = h('code', 'muted');
  const button = h('button', { type: 'submit', className: 'primary', title: 'Ctrl+Enter' }, 'Send');
  const status = h('div', { className: 'row', role: 'status' });
  const answer = h('div', 'stack outputs', h('p', 'muted', "Send a request to see the model's answer."));
  let timer = 0;
  let edition = 0;

  const editor = new Editor(model, () => {
    clearTimeout(timer);
    timer = setTimeout(preview, SETTLE_MS);
  });

  async function preview(): Promise<void> {
    const mine = ++edition;
    path.textContent = `POST ${model.protocols.find(({ name }) => name === editor.protocol.value)?.path}`;
    const request = await editor.prepare().catch((error: Error) => error);
    if (mine === edition) code.show(request);
  }

  async function withheldOutputs(): Promise<Output[]> {
    const request = model.withheld.length > 0 ? await editor.overV2() : undefined;
    if (!request) return [];
    const response = await send(request.path, {
      method: 'POST',
      headers: { 'content-type': request.contentType },
      body: request.body,
    });
    const json = response.ok ? parse(await response.text()) : undefined;
    return json === undefined ? [] : outputsOf(json, 'v2', []).filter(({ name }) => model.withheld.includes(name));
  }

  async function submit(): Promise<void> {
    const { path, contentType, content, protocol } = await editor.prepare();
    const startedAt = performance.now();
    const response = await send(path, { method: 'POST', headers: { 'content-type': contentType }, body: content });
    const reply = { response, body: await response.blob(), ms: performance.now() - startedAt };
    const more = response.ok && protocol !== 'v2' ? await withheldOutputs().catch(() => []) : [];
    fill(answer, ...(await replyView(reply, protocol, model, more)));
    fill(status, ...statusLine(reply));
  }

  const form = h(
    'form',
    'card',
    h('div', 'row spread', h('h2', {}, 'Try it'), editor.modes),
    editor.pane,
    h('div', 'row spread', editor.protocol, button),
    path,
  );
  form.onsubmit = async (event) => {
    event.preventDefault();
    // `disabled` would take the focus away from the button.
    if (button.ariaDisabled) return;
    button.ariaDisabled = 'true';
    fill(status, h('span', 'muted', 'Waiting…'));
    await submit().catch((error: unknown) => {
      fill(status, h('span', 'muted', 'No answer'));
      fill(answer, Object.assign(problem(error), { role: 'alert' }));
    });
    button.ariaDisabled = null;
  };
  form.onkeydown = (event) => {
    if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  };
  void preview();

  const heading = h('div', 'row spread', h('h2', {}, 'Answer'), status);
  const result = h('section', { className: 'card', ariaLabel: 'Answer' }, heading, answer);
  return { panels: h('div', 'pair', form, result), code: code.element };
}
