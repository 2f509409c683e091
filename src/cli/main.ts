#!/usr/bin/env node
import { Command, InvalidArgumentError } from 'commander';
import { messageOf } from '../core/errors.js';
import { VERSION } from '../core/version.js';
import type { InitOptions } from './init/command.js';
import { printable } from './printable.js';
import type { SourceOptions } from './source.js';

type ServeOptions = SourceOptions & { host?: string; port?: number; grpcPort?: number };

const CONFIG = ['-c, --config <file>', 'the YAML config'] as const;
const TARGETS = "model servers' URLs, .onnx and .mjs files, model folders, Triton repositories, and hf:NAME on a hub";

function port(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65535) return Number(text);
  throw new InvalidArgumentError('A port is a whole number from 0 to 65535.');
}

function withDiscovery(command: Command): Command {
  const collect = (value: string, earlier: string[] = []) => [...earlier, value];
  return command
    .option('--batching', 'turn batching on for every model')
    .option(
      '--model <name>',
      'a model on a server that does not list its own, or one of a repository (repeatable)',
      collect,
    )
    .option('--example <[model=]json>', 'one real row, for models without a signature (repeatable)', collect);
}

// Each command is imported when it runs, so that none pays for the others' libraries.
const program = new Command('tensorgate')
  .description('A reverse proxy for model servers: any serving protocol in, any backend out, batched.')
  .version(VERSION)
  .showHelpAfterError();

withDiscovery(program.command('init'))
  .description('find the models behind URLs and .onnx files, and print a config for them')
  .argument('<targets...>', TARGETS)
  .action(async (targets: string[], options: InitOptions) =>
    (await import('./init/command.js')).init(targets, options),
  );

program
  .command('check')
  .description('call every model, and report whether batching is safe and what it gains')
  .requiredOption(...CONFIG)
  .option('--json', 'print the report as JSON')
  .addHelpText('after', '\nExits with 1 if a model is unreachable, or has batching on and is unsafe.')
  .action(async (options: { config: string; json?: boolean }) =>
    (await import('./check/command.js')).check(options.config, options),
  );

withDiscovery(
  program
    .command('serve')
    .option(...CONFIG)
    .option('--demo', 'serve the bundled iris classifier')
    .option('--host <address>', 'the address to listen on (default: 127.0.0.1)')
    .option('-p, --port <port>', 'the HTTP port (default: 8080)', port)
    .option('--grpc-port <port>', 'the gRPC port (default: none)', port),
)
  .description('run the gateway, from a config or straight from URLs and .onnx files')
  .argument('[targets...]', TARGETS)
  .action(async (targets: string[], { host, port, grpcPort, ...options }: ServeOptions) => {
    const source = await (await import('./source.js')).sourceOf(targets, options);
    await (await import('./serve.js')).serve(source, { host, port, grpcPort });
  });

program
  .command('validate')
  .description('report every problem in a config, without serving')
  .requiredOption(...CONFIG)
  .action(async (options: { config: string }) => (await import('./validate.js')).validate(options.config));

program
  .command('schema')
  .description("print the config's JSON Schema, for editors")
  .action(async () =>
    console.log(JSON.stringify((await import('../config/issues.js')).configJsonSchema(), undefined, 2)),
  );

try {
  await program.parseAsync();
} catch (error) {
  console.error(messageOf(error).split('\n').map(printable).join('\n'));
  process.exit(1);
}
