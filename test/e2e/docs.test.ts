import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { filesOf } from '../../src/config/files.js';
import { configJsonSchema } from '../../src/config/issues.js';
import { parseConfig } from '../../src/config/parse.js';
import { valueAt } from '../../src/config/paths.js';
import { PROTOCOLS } from '../../src/protocols/registry.js';
import { GatewayServer } from '../../src/server/gateway.js';
import { scratchFolder } from '../support/command.js';
import { configReference } from '../support/config-reference.js';
import { ROOT } from '../support/gateway.js';

const PAGES = [
  'README.md',
  ...readdirSync(join(ROOT, 'docs')).flatMap((name) => (name.endsWith('.md') ? `docs/${name}` : [])),
];
const read = (page) => readFileSync(join(ROOT, page), 'utf8');

test('the config reference and the JSON Schema are current', async () => {
  const [intro] = read('docs/configuration.md').split(/(?<=-->\n)/);
  await expect(`${intro}\n${configReference(configJsonSchema())}`).toMatchFileSnapshot(
    join(ROOT, 'docs/configuration.md'),
  );
  await expect(`${JSON.stringify(configJsonSchema(), null, 2)}\n`).toMatchFileSnapshot(
    join(ROOT, 'config/schema.json'),
  );
});

test("the protocols page's table is current", async () => {
  const code = (texts) => texts.map((text) => `\`${text}\``).join(', ');
  const rows = PROTOCOLS.map(({ name, title, callers, backends }) => {
    const paths = callers?.http.routes.filter(({ operation }) => operation === 'predict').map(({ path }) => path) ?? [];
    const served = callers?.http.mountOnly ? paths.map((path) => `/${name}/{model}${path.slice(1)}`) : paths;
    const inference = [code(served), ...(callers?.grpc ? ['gRPC'] : [])].join(', ');
    const cells = [
      callers ? `${title}, \`${name}\`` : title,
      inference,
      callers?.summary,
      code(backends.map(({ type }) => type)),
    ];
    return `| ${cells.join(' | ')} |\n`;
  });
  const page = read('docs/protocols.md').replace(/(?<=Backend `type` \|\n.*\n)(\|.*\n)*/, rows.join(''));
  expect(page).toContain(rows[0]);
  await expect(page).toMatchFileSnapshot(join(ROOT, 'docs/protocols.md'));
});

const configs = PAGES.flatMap((page) =>
  [...read(page).matchAll(/^```yaml\n(.*?)^```/gms)].map(([, text], at) => [page, at + 1, text]),
);

function pageModule(page) {
  const file = join(scratchFolder(), 'module.mjs');
  writeFileSync(file, /^```js\n(.*?)^```/ms.exec(read(page))[1]);
  return file;
}

test.each(configs)('%s: config %i is valid', async (page, _number, text) => {
  const config = parse(text);
  // The reader's own files are not here, so one of ours stands in for each.
  for (const { path } of filesOf(config)) {
    const owner = valueAt(config, path.slice(0, -1));
    const isFolder = owner[path.at(-1)].startsWith('hf:');
    const standIn = path.at(-1) === 'path' ? 'config/models/iris.onnx' : 'LICENSE';
    owner[path.at(-1)] = isFolder ? 'test/fixtures/text/embedder' : owner.type === 'js' ? pageModule(page) : standIn;
  }
  for (const { text } of Object.values(config.models)) if (text?.maxTokens) text.maxTokens = 20;
  const settings = parseConfig(config, ROOT);
  if (filesOf(config).some(({ path }) => path.includes('tls') || path.includes('mlmodel'))) return;
  const server = await GatewayServer.open(settings, { resolve: async () => [] });
  expect([...server.runtime.deployment.models.keys()]).toEqual(Object.keys(config.models));
  await server.close();
});

test.each(PAGES)('%s links only to files that exist', (page) => {
  const targets = [...read(page).matchAll(/\]\((?!https?:|#)([^)#]+)/g)].map(([, target]) => target);
  expect(targets.filter((target) => !existsSync(join(ROOT, dirname(page), target)))).toEqual([]);
});

test('the operations page lists every metric', async () => {
  const server = await GatewayServer.open(
    parseConfig(parse('{backends: {b: {type: v2, url: "http://127.0.0.1:1"}}, models: {m: {backend: b}}}'), ROOT),
  );
  const names = server.runtime.env.metrics.registry
    .getMetricsAsArray()
    .flatMap(({ name }) => /^tensorgate_(.*)/.exec(name)?.[1] ?? []);
  await server.close();
  expect(names.filter((name) => !read('docs/operations.md').includes(`\`${name}\``))).toEqual([]);
});
