import { exec } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { describe, expect, it, vi } from 'vitest';
import { parse } from 'yaml';
import { ROOT, startGateway } from '../../../test/support/gateway.js';
import { openServer } from '../../../test/support/server.js';
import { DIALECTS } from '../../protocols/derived.js';
import { printBanner } from './banner.js';

/** The others are for text and image tasks. */
const GENERAL = DIALECTS.filter(({ name }) => !['openai', 'huggingface', 'tei', 'rerank', 'ollama'].includes(name));

async function bannerOf(config) {
  const gateway = await startGateway(config);
  const log = vi.spyOn(console, 'log').mockImplementation(() => {});
  await printBanner(gateway.server, gateway);
  const text = log.mock.calls.join('\n');
  log.mockRestore();
  return { gateway, text, commands: text.split('\n').filter((line) => line.startsWith('curl ')) };
}

const run = async (line, env = {}) =>
  (await promisify(exec)(`${line} --fail-with-body -sS`, { env: { PATH: process.env.PATH, ...env } })).stdout;

const onnx = (name) => ({ type: 'onnx', path: `test/fixtures/onnx/${name}.onnx` });

describe('the banner', () => {
  it('gives the demo a line per protocol, each of which answers class 2', async () => {
    const { models } = parse(readFileSync(join(ROOT, 'config/gateway.yaml'), 'utf8'));
    models.iris.labels = 'config/models/iris.txt';
    const backends = { local: { type: 'onnx', path: 'config/models/iris.onnx' } };
    const { gateway, text, commands } = await bannerOf({ backends, models });
    expect(text).toContain(`${gateway.url}/ui`);
    for (const line of commands) {
      expect(await run(line), line).toMatch(/^\[?2\]?$|"(predict|predictions|outputs|data|ndarray)":\[*2[\]}]/);
    }
    for (const { name } of GENERAL) {
      expect(await gateway.metric('tensorgate_requests_total', { protocol: name, code: 200 }), name).toBe(1);
    }
  });

  it('quotes names and values for the shell, and prints no key', async () => {
    const text = `it's $(echo x) \`echo y\` "z" \\ !\n`;
    const banner = await bannerOf({
      backends: { b: onnx('text') },
      models: { "o'clock (1) $HOME": { backend: 'b', example: { text } } },
      auth: { keys: [{ key: 'very-secret' }] },
    });
    expect(banner.text).not.toContain('very-secret');
    expect(banner.commands).toHaveLength(GENERAL.length);
    for (const line of banner.commands) {
      expect(await run(line, { TENSORGATE_KEY: 'very-secret' })).toContain('$(echo x) `echo y`');
    }
    expect(JSON.parse(await run(banner.commands[0], { TENSORGATE_KEY: 'very-secret' }))).toEqual({ echo: text });
  });

  it('passes over a hung backend and a large example', async () => {
    const hung = await openServer(() => new Promise(() => {}));
    const { text } = await bannerOf({
      backends: { hung: { type: 'v2', url: hung.url }, pixels: onnx('pixels'), double: onnx('double') },
      models: { hung: { backend: 'hung' }, pixels: { backend: 'pixels' }, double: { backend: 'double' } },
    }).finally(hung.close);
    expect(text).toContain('Call double in any protocol');
  });
});
