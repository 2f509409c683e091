import { Command, InvalidArgumentError, Option } from 'commander';
import { VERSION } from '../core/version.js';
import type { CompareOptions } from './compare/command.js';
import type { Shard } from './files/input.js';
import type { InitOptions } from './init/command.js';
import type { ScoreOptions } from './score/command.js';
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
    .option(
      '--header <name: value>',
      'credentials for the servers; a config gets a variable in their place (repeatable)',
      collect,
    )
    .option('--batching', 'turn batching on for every model')
    .option(
      '--model <name>',
      'a model on a server that does not list its own, or one of a repository (repeatable)',
      collect,
    )
    .option('--example <[model=]json>', 'one real row, for models without a signature (repeatable)', collect);
}

function whole(text: string): number {
  if (/^[1-9]\d{0,8}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It is a whole number, 1 or more.');
}

function tolerance(text: string): number {
  if (text.trim() !== '' && Number(text) >= 0 && Number.isFinite(Number(text))) return Number(text);
  throw new InvalidArgumentError('It is a number, 0 or more.');
}

function shard(text: string): Shard {
  const [index = 0, count = 0] = /^(\d+)\/(\d+)$/.exec(text)?.slice(1).map(Number) ?? [];
  if (index < count) return { index, count };
  throw new InvalidArgumentError('Shards count from 0, so those of three are 0/3, 1/3 and 2/3.');
}

function overFile(command: Command): Command {
  const names = (text: string, earlier: string[] = []) => [
    ...new Set([...earlier, ...text.split(',').map((name) => name.trim())]),
  ];
  return command
    .argument('<input>', 'a CSV, JSON Lines, Parquet or capture file, or a folder of them')
    .requiredOption(...CONFIG)
    .option('--keep <columns>', 'columns that identify a row, with commas between', names)
    .addOption(
      new Option(
        '--escape <kind>',
        "what comes before a quote in a CSV's cell; Spark's default is a backslash",
      ).choices(['quote', 'backslash']),
    )
    .option('--rows <count>', 'the most rows in one call (default: as many as take under a second, up to 4096)', whole)
    .option('--concurrency <count>', 'calls under way at once', whole, 4);
}

/** Each command is imported when it runs, so that none pays for the others' libraries. */
export function commandLine(): Command {
  const program = new Command('tensorgate')
    .description('A reverse proxy for model servers: any serving protocol in, any backend out, batched.')
    .version(VERSION)
    .showHelpAfterError();

  withDiscovery(program.command('init'))
    .description('find the models behind URLs, files and folders, and print a config for them')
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
    .description('run the gateway, from a config or straight from URLs, files and folders')
    .argument('[targets...]', TARGETS)
    .action(async (targets: string[], { host, port, grpcPort, ...options }: ServeOptions) => {
      const source = await (await import('./source.js')).sourceOf(targets, options);
      await (await import('./serve.js')).serve(source, { host, port, grpcPort });
    });

  overFile(program.command('score'))
    .description('run a file through a model')
    .requiredOption('--model <name>', 'a model of the config')
    .requiredOption('-o, --output <file>', 'gets the kept columns, and one for each output')
    .option('--rejects <file>', 'gets the rows that fail (default: beside the output, as NAME.rejects.jsonl)')
    .option('--shard <I/N>', 'only part I of N, counted from 0', shard)
    .option('--verbatim', "in a CSV, put no ' before text that a spreadsheet would run")
    .addHelpText('after', '\nExits with 1 if a row is rejected. After an interruption, the same command goes on.')
    .action(async (input: string, options: ScoreOptions) => (await import('./score/command.js')).score(input, options));

  overFile(program.command('compare').argument('<model-a>').argument('<model-b>'))
    .description('run a file through two models, and report how they differ')
    .option('--tolerance <number>', 'floats agree within this, absolute plus relative', tolerance, 1e-5)
    .option('--json', 'print the report as JSON')
    .option('--html <file>', 'also write it as a page with plots')
    .addHelpText('after', '\nExits with 1 if a row disagrees or fails on one side only, or if none could be compared.')
    .action(async (a: string, b: string, input: string, options: CompareOptions) =>
      (await import('./compare/command.js')).compareModels([a, b], input, options),
    );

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

  return program;
}
