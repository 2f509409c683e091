import type { ModelDetail, RouteInfo, TensorInfo } from '../wire.js';
import { trafficCharts } from './charts.js';
import { type Child, fill, h } from './dom.js';
import type { Point } from './traffic.js';
import { tryIt } from './try-it.js';

export interface ModelPage {
  readonly elements: readonly HTMLElement[];
  update(ready: boolean, points: readonly Point[]): void;
}

export function modelPage(model: ModelDetail): ModelPage {
  const health = h('span', 'chip health');
  const charts = trafficCharts(model.route.batchRows !== undefined);
  const { panels, code } = tryIt(model);
  const heading = h(
    'div',
    'heading',
    h('div', 'row spread', h('div', 'row', h('h1', {}, model.name), health), routeView(model.route)),
    model.description !== undefined && h('p', 'muted', model.description),
  );
  const signature = h('section', 'card', h('h2', {}, 'Signature'), ...signatureView(model));
  return {
    elements: [heading, charts.element, panels, h('div', 'pair', code, signature)],
    update(ready, points) {
      fill(health, h('span', ready ? 'dot' : 'dot down'), ready ? 'Ready' : 'Not ready');
      charts.draw(points);
    },
  };
}

function routeView({ cached, batchRows, backend, split, fallback, shadow }: RouteInfo): HTMLElement {
  const steps = [
    cached && 'cache',
    batchRows !== undefined && `batches of up to ${batchRows} rows`,
    backend && `${backend.name} (${backend.type})`,
    split?.map(({ model, share }) => `${Number((100 * share).toFixed(1))}% ${model}`).join(', '),
  ];
  const asides = [fallback && `falls back to ${fallback}`, shadow && `shadowed by ${shadow}`];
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
