import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { environment, run as execute, PEERS_DIR } from '../test/interop/peers/environment.js';
import { startMlflow } from '../test/interop/peers/index.js';
import type { Comparison, Row } from './harness/comparison.js';
import { atLeast, atMost, ratios, spread } from './harness/spread.js';

const PROGRAM = fileURLToPath(new URL('../dist/cli/main.js', import.meta.url));
/** Has the process write its peak resident memory, in KiB, as it exits. */
const METER = `data:text/javascript,import fs from 'node:fs';process.on('exit',()=>fs.writeFileSync('peak',String(process.resourceUsage().maxRSS)))`;

async function seconds(work: Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await work;
  return (performance.now() - startedAt) / 1000;
}

export const score: Comparison = async (run) => {
  const cwd = await mkdtemp(join(tmpdir(), 'score-'));
  const { bin } = await environment('mlserver');
  const python = (...args: string[]) =>
    execute(bin('python'), [join(PEERS_DIR, 'python/score_baseline.py'), ...args], { cwd });
  const ours = (model: string, input: string, output: string) =>
    execute(
      process.execPath,
      [
        '--import',
        METER,
        PROGRAM,
        'score',
        '-c',
        'gateway.yaml',
        '--model',
        model,
        input,
        '-o',
        output,
        '--keep',
        'id',
      ],
      { cwd },
    );
  const peak = async () => Number(await readFile(join(cwd, 'peak'), 'utf8')) / 1000;
  try {
    await python('make', run.quick ? '100000' : '1000000');
    const mlflow = await run.own(startMlflow());
    const backends = {
      local: { type: 'onnx', path: 'forest.onnx' },
      mlflow: { type: 'mlflow', url: mlflow.url, mlmodel: mlflow.mlmodelPath },
    };
    await writeFile(
      join(cwd, 'gateway.yaml'),
      JSON.stringify({ backends, models: { local: { backend: 'local' }, mlflow: { backend: 'mlflow' } } }),
    );

    /** Our times, theirs, and our memory. */
    const race = async (model: string, input: string, baseline: string, ...rest: string[]) => {
      const [own, other] = ['ours', 'theirs'].map((side) => input.replace(/^\w+/, side)) as [string, string];
      const figures: [number[], number[], number[]] = [[], [], []];
      for (let round = 0; round < run.rounds; round++) {
        figures[0].push(await seconds(ours(model, input, own)));
        figures[2].push(await peak());
        figures[1].push(await seconds(python(baseline, input, other, ...rest)));
      }
      await python('same', own, other);
      return figures;
    };
    const rows: Row[] = [];
    for (const [format, title, target] of [
      ['parquet', 'Parquet', 1.5],
      ['csv', 'CSV', 2],
    ] as const) {
      const [own, other, memory] = await race('local', `rows.${format}`, 'local');
      await ours('local', `many.${format}`, `ours.${format}`);
      const most = await peak();
      rows.push(
        { what: `${title}: \`score\`; pandas`, measured: `${spread(own, 's')}; ${spread(other, 's')}` },
        atMost(`${title}: time over pandas`, ratios(own, other), target, 'x'),
        atMost(`${title}: peak resident at ten million rows`, [most], 500, 'MB'),
        atMost(
          `${title}: that over one million`,
          memory.map((each) => most / each),
          1.2,
          'x',
        ),
      );
    }
    const [own, other] = await race('mlflow', 'flowers.csv', 'post', mlflow.url);
    return [...rows, atLeast('Through MLflow: rows per second, over the loop', ratios(other, own), 3, 'x')];
  } finally {
    await rm(cwd, { recursive: true });
  }
};
