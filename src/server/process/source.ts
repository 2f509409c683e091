import { type LoadedConfig, loadConfig } from '../../config/load.js';
import { parseConfig } from '../../config/parse.js';

/** A YAML file, or the same as an object whose paths start at the working directory. */
export type Source = { readonly file: string } | { readonly config: unknown };

/** What the command line sets, over every version of the config. */
export interface Overrides {
  readonly host?: string;
  readonly port?: number;
  readonly grpcPort?: number;
}

export function readSource(source: Source, overrides: Overrides = {}): LoadedConfig {
  const { settings, locate } =
    'file' in source
      ? loadConfig(source.file)
      : { settings: parseConfig(source.config, process.cwd()), locate: (error: unknown) => error };
  const { server } = settings;
  const { host = server.host, port = server.port, grpcPort = server.grpcPort } = overrides;
  return { settings: { ...settings, server: { ...server, host, port, grpcPort } }, locate };
}
