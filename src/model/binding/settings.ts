import type { Upstream } from '../../backends/upstream.js';
import type { ModelSettings } from '../../config/model-schema.js';
import type { Path } from '../../config/paths.js';
import { ConfigError, suggest } from '../../config/problems.js';
import { cast } from '../../core/cast.js';
import { isFloat } from '../../core/datatype.js';
import { messageOf } from '../../core/errors.js';
import { readNamedFile } from '../../core/files.js';
import type { Signature } from '../../core/signature.js';
import type { Log } from '../../telemetry/log.js';
import { defaultTensor } from './defaults.js';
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

export function checkDefaults(name: string, { inputs = [] }: ModelSettings): void {
  for (const [at, spec] of inputs.entries()) {
    if (spec.default === undefined) continue;
    try {
      const tensor = defaultTensor(spec, spec.name, 1);
      if (spec.columns && tensor.shape.length > 1) throw new Error('expected one value, for each column left out');
      if (spec.datatype && spec.contentType !== 'pd_json') cast(tensor, spec.datatype);
    } catch (error) {
      throw new ConfigError([{ path: ['models', name, 'inputs', at, 'default'], message: messageOf(error) }]);
    }
  }
}

export function rankingOf(name: string, { labels, softmax, sigmoid }: ModelSettings): Ranking {
  if (softmax && sigmoid) {
    throw new ConfigError([
      { path: ['models', name, 'sigmoid'], atKey: true, message: 'set this or `softmax`, not both' },
    ]);
  }
  return { softmax, sigmoid, labels: labels === undefined ? undefined : labelsAt(['models', name, 'labels'], labels) };
}

/** The same settings, with the names that each output's `labelFile` has. */
export function withOutputLabels(name: string, settings: ModelSettings): ModelSettings {
  const outputs = settings.outputs?.map((output, at) =>
    output.labelFile
      ? { ...output, labels: labelsAt(['models', name, 'outputs', at, 'labelFile'], output.labelFile) }
      : output,
  );
  return { ...settings, outputs };
}

function labelsAt(path: Path, file: string): Ranking['labels'] {
  try {
    return parseLabels(new TextDecoder('utf-8', { fatal: true }).decode(readNamedFile(file)));
  } catch (error) {
    throw new ConfigError([{ path, message: messageOf(error) }]);
  }
}

/** Warns once of a `softmax` that cannot do what was meant, as soon as the config or a signature shows that. */
export function softmaxWarner(
  model: string,
  { softmax, topK }: ModelSettings,
  log: Log,
): (signature: Signature) => void {
  let isDone = !softmax;
  return ({ outputs }) => {
    const shape = outputs.find(({ datatype }) => !datatype || isFloat(datatype))?.shape;
    const isSingle =
      shape && (shape.length > 1 ? shape.at(-1) === 1 && shape.length < 4 : Math.abs(shape[0] ?? 1) === 1);
    if (isDone || !(isSingle || topK === undefined)) return;
    isDone = true;
    const problem = isSingle
      ? 'softmax of a single score is always 1; set sigmoid instead'
      : 'softmax does nothing without topK';
    log.warn({ model }, problem);
  };
}

export function warnOfSharedScale(model: string, { batching }: ModelSettings, { signature }: Upstream, log: Log): void {
  if (!batching || !signature?.sharesScale) return;
  log.warn(
    { model },
    'batching is on for a dynamically quantised graph, whose answers move with the other rows of a call',
  );
}
