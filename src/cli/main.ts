#!/usr/bin/env node
import { printFailure } from './printable.js';
import { commandLine } from './program.js';

try {
  await commandLine().parseAsync();
} catch (error) {
  printFailure(error);
  process.exit(1);
}
