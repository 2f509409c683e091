import type { ModelDetail } from '../wire.js';
import { send } from './api.js';
import { type Child, card, fill, h, problem } from './dom.js';
import { Drafts } from './drafts.js';
import { classNames } from './outputs.js';
import { bars } from './result.js';

const MAX_TEXTS = 20;
const TEXTS = [
  'The train to the coast leaves at nine.',
  'When does the first train depart?',
  'This soup needs more salt.',
];

type Task = NonNullable<ModelDetail['task']>;
type Row = Record<string, number | number[]>;

const VERBS: Record<Task, string> = { embed: 'Compare', rerank: 'Rank', classify: 'Classify' };

/** Sentences in; their similarity, their ranking or their labels out. */
export function tryText(model: ModelDetail, task: Task): HTMLElement {
  const drafts = new Drafts(model.name);
  const query = h('input', {
    value: drafts.get('query') ?? 'train times',
    oninput: () => drafts.set('query', query.value),
  });
  const lines = h('textarea', {
    rows: 5,
    value: drafts.get('texts') ?? TEXTS.join('\n'),
    oninput: () => drafts.set('texts', lines.value),
  });
  const answer = h('div', 'stack', h('p', 'muted', 'The result is shown here.'));

  async function ask(): Promise<Child[]> {
    const texts = lines.value.split('\n').filter((line) => line.trim() !== '');
    if (texts.length === 0 || texts.length > MAX_TEXTS)
      throw new Error(`Type from 1 to ${MAX_TEXTS} texts, one on each line.`);
    const body = JSON.stringify(texts.map((text) => (task === 'rerank' ? { query: query.value, text } : { text })));
    const response = await send(`/json/${encodeURIComponent(model.name)}`, { method: 'POST', body });
    const json: unknown = await response.json();
    if (!response.ok) throw new Error((json as { error: string }).error);
    const values = (json as Row[]).map((row) => Object.values(row)[0]!);
    if (task === 'embed') return [similarity(texts, values as number[][])];
    if (task === 'rerank') return bars(texts.map((label, at) => ({ label, text: `${values[at]}` })));
    return texts.flatMap((text, at) => {
      // With `topK`, a row is a map of labels already.
      const own = values[at]!;
      const pairs = Array.isArray(own)
        ? own.map((score, index) => [classNames(model, '', own.length)?.[index] ?? `class ${index}`, score] as const)
        : Object.entries(own);
      return [h('h3', {}, text), ...bars(pairs.map(([label, score]) => ({ label, text: `${score}` })))];
    });
  }

  const form = h(
    'form',
    'card',
    h('h2', {}, 'Try text'),
    task === 'rerank' && h('label', 'stack', 'Query', query),
    h('label', 'stack', task === 'rerank' ? 'Documents, one on each line' : 'Sentences, one on each line', lines),
    h('div', 'row', h('button', { type: 'submit' }, VERBS[task])),
  );
  form.onsubmit = async (event) => {
    event.preventDefault();
    fill(answer, ...(await ask().catch((error: unknown) => [problem(error)])));
  };
  return h(
    'div',
    'pair',
    form,
    card({ embed: 'Cosine similarity', rerank: 'Ranking', classify: 'Labels' }[task], answer),
  );
}

function similarity(texts: readonly string[], vectors: readonly number[][]): HTMLElement {
  const dot = (a: readonly number[], b: readonly number[]) => a.reduce((sum, value, at) => sum + value * b[at]!, 0);
  const cell = (a: readonly number[], b: readonly number[]) => {
    const cosine = dot(a, b) / Math.sqrt(dot(a, a) * dot(b, b));
    const element = h('td', {}, cosine.toFixed(2));
    element.style.setProperty('--share', `${Math.max(0, cosine)}`);
    return element;
  };
  const head = h('tr', {}, h('th'), ...texts.map((_, at) => h('th', {}, `${at + 1}`)));
  const rows = vectors.map((a, at) =>
    h('tr', {}, h('th', {}, `${at + 1}. ${texts[at]}`), ...vectors.map((b) => cell(a, b))),
  );
  return h('table', 'similarity', head, ...rows);
}
