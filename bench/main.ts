import { parseArgs } from 'node:util';
import type { Peer } from '../test/interop/peers/index.js';
import { capture } from './capture.js';
import { cold } from './cold.js';
import { controller } from './controller.js';
import { copies } from './copies.js';
import { cpu } from './cpu.js';
import { floods } from './floods.js';
import { fuzz } from './fuzz.js';
import { grpc } from './grpc.js';
import type { Comparison, Run } from './harness/comparison.js';
import { hardware, table, writeChart, writeFigures } from './harness/page.js';
import { json } from './json.js';
import { largest } from './largest.js';
import { lone } from './lone.js';
import { memory } from './memory.js';
import { mlflow } from './mlflow.js';
import { mlserver } from './mlserver.js';
import { onnx } from './onnx.js';
import { padding } from './padding.js';
import { pipeline } from './pipeline.js';
import { score } from './score.js';
import { soak } from './soak.js';
import { text } from './text.js';

const DEFAULTS = {
  mlflow,
  mlserver,
  onnx,
  controller,
  cold,
  lone,
  cpu,
  json,
  copies,
  grpc,
  padding,
  text,
  pipeline,
  score,
  capture,
  memory,
  floods,
  largest,
  fuzz,
};
const COMPARISONS: Record<string, Comparison> = { ...DEFAULTS, soak };

const {
  positionals,
  values: { quick = false, write = false },
} = parseArgs({ allowPositionals: true, options: { quick: { type: 'boolean' }, write: { type: 'boolean' } } });

async function perform(name: string): Promise<void> {
  const servers: Peer[] = [];
  let chart: string | undefined;
  const run: Run = {
    quick,
    rounds: quick ? 2 : 3,
    seconds: (full) => (quick ? Math.ceil(full / 4) : full),
    async own(starting) {
      const server = await starting;
      servers.push(server);
      return server;
    },
    chart(svg) {
      chart = svg;
    },
  };
  const startedAt = Date.now();
  try {
    const figures = table(await COMPARISONS[name]!(run));
    console.log(`\n## ${name} (${Math.round((Date.now() - startedAt) / 1000)} s)\n\n${figures}\n`);
    if (!write) return;
    const caveat = quick ? '\n\nFrom a `--quick` run, too short to rely on.' : '';
    await writeFigures(name, figures + caveat, positionals.length === 0);
    if (chart) await writeChart(chart);
  } finally {
    await Promise.all(servers.map((server) => server.stop()));
  }
}

const unknown = positionals.find((name) => !Object.hasOwn(COMPARISONS, name));
if (unknown !== undefined) {
  console.error(`There is no comparison "${unknown}". Choose from: ${Object.keys(COMPARISONS).join(', ')}.`);
  process.exit(2);
}

console.log(hardware());
for (const name of positionals.length > 0 ? positionals : Object.keys(DEFAULTS)) {
  await perform(name).catch((error: unknown) => {
    console.error(`${name} failed:`, error);
    process.exitCode = 1;
  });
}
