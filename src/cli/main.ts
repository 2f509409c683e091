#!/usr/bin/env node
import { Command } from 'commander';
import { messageOf } from '../core/errors.js';
import { VERSION } from '../core/version.js';

// Each command is imported when it runs, so that none pays for the others' libraries.
const program = new Command('tensorgate')
  .description('A reverse proxy for model servers: any serving protocol in, any backend out, batched.')
  .version(VERSION)
  .showHelpAfterError();

program
  .command('serve')
  .description('run the gateway')
  .requiredOption('-c, --config <file>', 'the YAML config')
  .action(async (options: { config: string }) => (await import('./serve.js')).serve(options.config));

program
  .command('validate')
  .description('report every problem in a config, without serving')
  .requiredOption('-c, --config <file>', 'the YAML config')
  .action(async (options: { config: string }) => (await import('./validate.js')).validate(options.config));

try {
  await program.parseAsync();
} catch (error) {
  console.error(messageOf(error));
  process.exit(1);
}
