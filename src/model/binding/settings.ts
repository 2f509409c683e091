import { readFileSync } from 'node:fs';
import type { Upstream } from '../../backends/upstream.js';
import type { ModelSettings } from '../../config/model-schema.js';
import { ConfigError, suggest } from '../../config/problems.js';
import { messageOf } from '../../core/errors.js';
import type { Ranking } from './ranking.js';
import { parseLabels } from './ranking.js';

// What a model's config can get wrong in ways that show only once its backend and its files are open.

export function checkForm(
  name: string,
  { sendAs }: ModelSettings,
  { traits: { forms = [] }, settings }: Upstream,
): void {
  if (sendAs === undefined || forms.includes(sendAs)) return;
  const message = `a ${settings.type} backend has no such form${suggest(sendAs, forms)}`;
  throw new ConfigError([{ path: ['models', name, 'sendAs'], message }]);
}

export function rankingOf(name: string, { labels, softmax }: ModelSettings): Ranking {
  if (labels === undefined) return { softmax };
  try {
    return { softmax, labels: parseLabels(new TextDecoder('utf-8', { fatal: true }).decode(readFileSync(labels))) };
  } catch (error) {
    throw new ConfigError([{ path: ['models', name, 'labels'], message: messageOf(error) }]);
  }
}
