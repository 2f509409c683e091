import type { ModelDetail, ModelStatus, RouteInfo, TensorInfo } from '../wire.js';
import { trafficCharts } from './charts.js';
import { type Child, fill, h } from './dom.js';
import { batcherCard, driftCard, placesCard, shadowCard, sidesCard, troubleText } from './insights.js';
import { stepsCard } from './steps.js';
import { tryText } from './text.js';
import type { Traffic } from './traffic.js';
import { tryIt } from './try-it.js';

export interface ModelPage {
  readonly elements: readonly HTMLElement[];
  /** `ready` is undefined while the gateway does not answer. */
  update(ready: boolean | undefined, traffic: Traffic, status: ModelStatus | undefined): void;
}

export function modelPage(model: ModelDetail): ModelPage {
  const health = h('span', 'chip health');
  const failing = h('p', 'bad');
  const charts = trafficCharts(model.route.batchRows !== undefined);
  const { panels, code } = tryIt(model);
  const heading = h(
    'div',
    'heading',
    h('div', 'row spread', h('div', 'row', h('h1', {}, model.name), health), routeView(model.route)),
    model.description !== undefined && h('p', 'muted', model.description),
    failing,
  );
  const signature = h('section', 'card', h('h2', {}, 'Signature'), ...signatureView(model));
  const [above, below] = [h('div', 'pair cards live'), h('div', 'pair cards live')];
  const text = model.task ? [tryText(model, model.task)] : [];
  return {
    elements: [heading, charts.element, above, ...text, panels, below, h('div', 'pair', code, signature)],
    update(ready, traffic, status) {
      const isFaulty = status?.places.some(({ fault }) => fault);
      const state = ready === undefined ? 'Unknown' : !ready ? 'Not ready' : isFaulty ? 'Ready in part' : 'Ready';
      fill(health, h('span', ready ? 'dot' : 'dot down'), state);
      failing.textContent = troubleText(model, traffic);
      charts.draw(traffic.of(model.name));
      const places = ready !== undefined && status && placesCard(status);
      redraw(
        above,
        isFaulty && places,
        stepsCard(model, traffic),
        sidesCard(model, traffic),
        shadowCard(status),
        driftCard(status),
      );
      redraw(below, batcherCard(model, traffic, status), !isFaulty && places);
    },
  };
}

/** Leaves a card as it is unless it has changed, so that text in it can be selected. */
function redraw(holder: HTMLElement, ...children: Child[]): void {
  const cards = children.filter((child) => child instanceof Node);
  if (cards.length !== holder.children.length) fill(holder, ...cards);
  else
    for (const [at, card] of cards.entries())
      if (!card.isEqualNode(holder.children[at]!)) holder.children[at]!.replaceWith(card);
}

function routeView({
  cached,
  batchRows,
  backend,
  split,
  steps: own,
  fallback,
  shadow,
  monitor,
  captured,
}: RouteInfo): HTMLElement {
  const steps = [
    cached && 'cache',
    batchRows !== undefined && `batches of up to ${batchRows} rows`,
    backend && `${backend.name} (${backend.type})`,
    own && 'pipeline',
    split?.map(({ model, share }) => `${Number((100 * share).toFixed(1))}% ${model}`).join(', '),
  ];
  const asides = [
    fallback && `falls back to ${fallback}`,
    shadow && `shadowed by ${shadow}`,
    monitor && `watched by ${monitor}`,
    captured && 'captured',
  ];
  const item = (className: string) => (text: string | false | undefined) =>
    text ? h('li', className, h('span', 'chip', text)) : undefined;
  return h('ol', { className: 'route', ariaLabel: 'Route' }, ...steps.map(item('step')), ...asides.map(item('muted')));
}

function signatureView({ signature, uploads }: ModelDetail): Child[] {
  if (!signature) return [h('p', 'muted', 'The backend does not answer, so the signature is not known for now.')];
  const { inputs, outputs } = signature;
  const files = uploads.filter((type) => type !== 'application/octet-stream');
  const advice = "The backend has no metadata. The gateway's config can fill in with inputs, or accepts and example.";
  const rows = [...tensorRows('Input', inputs), ...tensorRows('Output', outputs)];
  return [
    files.length > 0 ? h('p', {}, `Accepts ${files.join(', ')}`) : inputs.length === 0 && h('p', 'muted', advice),
    rows.length > 0 && h('table', {}, ...rows),
  ];
}

function tensorRows(kind: string, tensors: readonly TensorInfo[]): HTMLElement[] {
  if (tensors.length === 0) return [];
  const row = (tag: 'th' | 'td', cells: string[]) => h('tr', {}, ...cells.map((cell) => h(tag, {}, cell)));
  return [
    row('th', [kind, 'Datatype', 'Shape']),
    ...tensors.map(({ name, datatype = 'any', shape, optional }) =>
      row('td', [optional ? `${name} (optional)` : name, datatype, shape ? `[${shape.join(', ')}]` : 'any']),
    ),
  ];
}
