import type { ModelSummary } from '../wire.js';
import { formatFigure } from './charts.js';
import { fill, h } from './dom.js';
import type { Traffic } from './traffic.js';

/** Draws the list of models. Links are kept from one drawing to the next, and so is the focus. */
export function modelList(nav: HTMLElement) {
  let links = new Map<string, HTMLAnchorElement>();

  return (models: readonly ModelSummary[], selected: string | undefined, traffic: Traffic, isLive: boolean): void => {
    if (models.length !== links.size || models.some(({ name }) => !links.has(name))) {
      links = new Map(models.map(({ name }) => [name, link(name)]));
      fill(nav, h('ul', {}, ...[...links.values()].map((each) => h('li', {}, each))));
    }
    for (const { name, ready } of models) {
      const anchor = links.get(name)!;
      const rate = traffic.rateOf(name);
      anchor.ariaCurrent = name === selected ? 'page' : null;
      anchor.firstElementChild!.className = ready ? 'dot' : 'dot down';
      anchor.lastElementChild!.textContent = !isLive
        ? ''
        : !ready
          ? 'not ready'
          : rate
            ? `${formatFigure(rate)}/s`
            : '';
    }
  };
}

function link(name: string): HTMLAnchorElement {
  return h('a', { href: `#${new URLSearchParams({ model: name })}` }, h('span'), h('span', {}, name), h('small'));
}
