// Builds the package afresh, for `npm ci`, `npm pack` and an install from a git URL.
import { execFileSync } from 'node:child_process';
import { existsSync, rmSync } from 'node:fs';

// For a global install from git, npm passes --global on to the install that should have fetched the build's tools.
const env = { ...process.env, npm_config_global: 'false', npm_config_location: 'project', npm_config_prefix: undefined };
const npm = (...args) => execFileSync(process.execPath, [process.env.npm_execpath, ...args], { env, stdio: ['ignore', 2, 2] });

if (!existsSync('node_modules/typescript')) npm('ci', '--ignore-scripts', '--include=dev', '--no-audit');
rmSync('dist', { recursive: true, force: true });
npm('run', 'build');
