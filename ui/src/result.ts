import type { ModelDetail } from '../wire.js';
import { type Child, codeBlock, h } from './dom.js';
import { type Json, parse, pretty } from './json.js';
import { type Output, outputsOf, type Score, withClasses } from './outputs.js';

const MAX_BARS = 10;
const MAX_OUTPUTS = 50;

export interface Reply {
  readonly response: Response;
  readonly body: Blob;
  readonly ms: number;
}

export function statusLine({ response, ms }: Reply): Child[] {
  const servedBy = response.headers.get('x-tensorgate-model');
  const notes = [
    `${ms.toFixed(ms < 10 ? 1 : 0)} ms`,
    servedBy !== null && `from ${decodeURIComponent(servedBy)}`,
    response.headers.get('x-tensorgate-cache') === 'hit' && 'cached',
  ];
  return [
    h('span', 'chip', h('span', response.ok ? 'dot' : 'dot down'), `${response.status} ${response.statusText}`),
    h('span', 'muted', notes.filter(Boolean).join(' · ')),
  ];
}

/** `more` has the outputs that this protocol cannot ask for. */
export async function replyView(
  { response, body }: Reply,
  protocol: string,
  model: ModelDetail,
  more: readonly Output[],
): Promise<Child[]> {
  const text = await body.text();
  const json = parse(text);
  if (json === undefined) return /[\0\uFFFD]/.test(text) ? fileView(body) : [codeBlock(text)];
  const whole = h('details', {}, h('summary', {}, 'Whole reply'), codeBlock(pretty(json)));
  if (!response.ok) return [h('p', 'bad', errorText(json) ?? text.slice(0, 500)), whole];
  const own = outputsOf(json, protocol, model.signature?.outputs.map(({ name }) => name) ?? []);
  const views = withClasses([...own, ...more], model)
    .slice(0, MAX_OUTPUTS)
    .map(outputView);
  const note =
    more.length > 0 &&
    h('small', 'muted', "This protocol's reply has only the above. A second call, over V2, asked for these by name:");
  whole.open = own.length > MAX_OUTPUTS;
  return [...views.slice(0, own.length), note, ...views.slice(own.length), whole];
}

function errorText(json: Json | undefined): string | undefined {
  if (typeof json === 'string') return json;
  if (!(json instanceof Map)) return undefined;
  const keys = ['error', 'message', 'Message', 'detail', 'info', 'status'];
  return keys.map((key) => errorText(json.get(key))).find(Boolean);
}

function outputView({ name, value, ranking, caption }: Output): HTMLElement {
  const views = ranking
    ? bars(ranking)
    : [caption ? h('div', 'row', valueView(value), h('span', 'chip', caption)) : valueView(value)];
  return h('div', 'stack', name !== '' && h('h3', {}, name), ...views);
}

function valueView(value: Json): HTMLElement {
  if (value instanceof Map || Array.isArray(value)) return codeBlock(pretty(value));
  const text = typeof value === 'string' ? value : pretty(value);
  return h('p', text.length > 40 ? 'answer long' : 'answer', text);
}

export function bars(ranking: readonly Score[]): Child[] {
  const shown = ranking.toSorted((a, b) => Number(b.text) - Number(a.text)).slice(0, MAX_BARS);
  const [top, bottom] = [Number(shown[0]!.text), Number(shown.at(-1)!.text)];
  // Probabilities are drawn against the whole of 0 to 1, and other scores against their own range.
  const [floor, ceiling] = [Math.min(0, bottom), Math.max(1, top)];
  const bar = ({ label, text }: Score) => {
    const fill = h('span', 'fill');
    fill.style.width = `${(100 * (Number(text) - floor)) / (ceiling - floor)}%`;
    const short = text.length > 8 ? Number(text).toPrecision(4) : text;
    return h('li', {}, h('span', {}, label), h('span', 'track', fill), h('code', { title: text }, short));
  };
  const hidden = ranking.length - shown.length;
  return [h('ol', 'bars', ...shown.map(bar)), hidden > 0 && h('small', 'muted', `and ${hidden} more`)];
}

let lastFile = '';

function fileView(body: Blob): Child[] {
  // A blob has this page's origin, so it keeps its type only where that type can hold no script.
  const isPicture = /^image\/(png|jpeg|gif|webp)$/.test(body.type);
  URL.revokeObjectURL(lastFile);
  lastFile = URL.createObjectURL(isPicture ? body : new Blob([body], { type: 'application/octet-stream' }));
  return [
    isPicture && h('img', { src: lastFile, alt: "The model's answer", className: 'picture' }),
    h('a', { href: lastFile, download: 'reply' }, `Save the reply (${body.type || 'binary'}, ${body.size} bytes)`),
  ];
}
