import { fileURLToPath } from 'node:url';
import type { InitOptions } from './init/command.js';

const DEMO = fileURLToPath(new URL('../../config/gateway.yaml', import.meta.url));

export interface SourceOptions extends InitOptions {
  readonly config?: string;
  readonly demo?: boolean;
}

/** What `serve` is to serve: a config file, the demo, or whatever `init` would find at the targets. */
export async function sourceOf(
  targets: readonly string[],
  options: SourceOptions,
): Promise<{ file: string } | { config: unknown }> {
  const { config, demo, model, example = [], batching, header } = options;
  if ([config !== undefined, demo, targets.length > 0].filter(Boolean).length !== 1) {
    throw new Error('say what to serve, in one of three ways: --config FILE, --demo, or URLs and .onnx files');
  }
  if (targets.length === 0) {
    if (header) throw new Error("--header goes with URLs; in a config, that is a backend's `headers`");
    if (batching || model || example.length > 0) {
      throw new Error('--batching, --model and --example go with URLs and .onnx files; a config has keys for them');
    }
    return { file: config ?? DEMO };
  }
  // Only now, so that serving a file loads none of this.
  const [{ discover, readSignatures }, { applyExamples }, { configOf }] = await Promise.all([
    import('./init/discover.js'),
    import('./init/examples.js'),
    import('./init/draft.js'),
  ]);
  const draft = await discover(targets, model, (await import('./init/credentials.js')).credentialsOf(header));
  if (example.length > 0) await readSignatures(draft);
  applyExamples(draft, example);
  return { config: configOf(draft, options) };
}
