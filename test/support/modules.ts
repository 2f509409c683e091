import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchFolder } from './command.js';

export const spec = (name, datatype = 'FP32', shape = [-1], rest = {}) => ({ name, datatype, shape, ...rest });

/** A `js` backend whose module lasts until the current test ends. `infer` is the text of its function. */
export function moduleBackend(inputs, outputs, infer, keys = {}) {
  const path = join(scratchFolder(), 'step.mjs');
  const lists = `export const inputs = ${JSON.stringify(inputs)}, outputs = ${JSON.stringify(outputs)};`;
  writeFileSync(path, `${lists}\nexport default ${infer};\n`);
  return { type: 'js', path, ...keys };
}

/** The `backends` and `models` of a config that has a model of the same name for each backend. */
export function withModels(backends, models = {}, keys = {}) {
  const own = Object.keys(backends).map((name) => [name, { backend: name, ...keys, ...models[name] }]);
  return { backends, models: { ...models, ...Object.fromEntries(own) } };
}
