import { printable } from '../printable.js';
import { credentialsOf } from './credentials.js';
import { discover, readSignatures } from './discover.js';
import { applyExamples, askExamples, needsExample } from './examples.js';
import { renderConfig } from './render.js';

export interface InitOptions {
  readonly model?: readonly string[];
  readonly example?: readonly string[];
  readonly batching?: boolean;
  readonly header?: readonly string[];
}

/** Prints a config on stdout. Everything else goes to stderr, so that the config can be redirected to a file. */
export async function init(targets: readonly string[], options: InitOptions): Promise<void> {
  const credentials = credentialsOf(options.header);
  const draft = await discover(targets, options.model, credentials);
  await readSignatures(draft);
  for (const { name, product, settings } of draft.backends.filter(({ product }) => product)) {
    const models = draft.models.filter(({ backend }) => backend === name).map((model) => model.name);
    console.error(printable(`${settings.url} is ${product}; models: ${models.join(', ')}`));
  }
  applyExamples(draft, options.example ?? []);
  if (process.stdin.isTTY) await askExamples(draft, process.stdin, process.stderr);
  const lacking = draft.models.filter(needsExample).map(({ name }) => name);
  if (lacking.length > 0) {
    console.error(
      printable(`\`check\` will need an example row for ${lacking.join(', ')}: use --example, or edit the config`),
    );
  }
  for (const { name, variable } of credentials) {
    if (variable) console.error(`set ${variable} to the whole value of the ${name} header before you use this config`);
  }
  process.stdout.write(renderConfig(draft, options));
}
