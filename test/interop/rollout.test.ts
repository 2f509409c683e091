import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { run, scratchFolder, serveCommand } from '../support/command.js';
import { ROOT } from '../support/gateway.js';
import { eventually } from '../support/grpc.js';
import { sumOf } from '../support/http.js';
import { usePeer } from './parity.js';
import { forestOnnx, runPython, startAlibiDetect, startMlflow } from './peers/index.js';

const mlflow = usePeer(startMlflow);
const detector = usePeer(startAlibiDetect);
const page = readFileSync(join(ROOT, 'docs/rollout.md'), 'utf8');
const blocks = (language) =>
  [...page.matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, 'gms'))].map(([, text]) => text);

test('the page moves a model from MLflow to ONNX', async () => {
  const cwd = scratchFolder();
  const { path, stumpPath } = await forestOnnx();
  copyFileSync(path, join(cwd, 'forest.onnx'));
  const configs = blocks('yaml').map((text) =>
    text.replace('http://127.0.0.1:5000', mlflow.url).replace('http://127.0.0.1:8081', detector.url),
  );
  const [serve, compare, score, shadow, metrics] = blocks('sh').join('').trim().split('\n');
  writeFileSync(join(cwd, 'gateway.yaml'), configs[0]);
  const gateway = await serveCommand(serve.split(' ').slice(2), { cwd });
  const shell = (line) =>
    run(
      [
        'sh',
        '-c',
        line
          .replace(/^tensorgate/, `"${process.execPath}" "${ROOT}dist/cli/main.js"`)
          .replace('http://127.0.0.1:8080', gateway.url),
      ],
      cwd,
    );
  const send = async (rows) => {
    const tens = Array.from({ length: rows.length / 10 }, (_, at) => rows.slice(10 * at, 10 * at + 10));
    const replies = await Promise.all(tens.map((inputs) => gateway.post('/mlflow/forest/invocations', { inputs })));
    return replies.flatMap(({ json }) => json.predictions);
  };
  const moveTo = async (step) => {
    writeFileSync(join(cwd, 'gateway.yaml'), configs[step]);
    await eventually(() => gateway.metric('tensorgate_config_reloads_total', { result: 'ok' })).toBe(step);
  };
  const { rows, forest } = mlflow.expected;

  expect(await send(rows)).toEqual(forest.predict);
  await eventually(() => gateway.metric('tensorgate_records_total')).toBe(15);
  expect(await shell(compare)).toMatchObject({ code: 0, stdout: expect.stringMatching(/^150 rows: 150 agree/) });
  expect(readFileSync(join(cwd, 'report.html'), 'utf8')).toContain('<svg');
  expect((await shell(score)).code).toBe(0);
  const summary =
    'import pandas, sys; f = pandas.read_parquet(sys.argv[1]); print(*f.columns, len(f), f.id.nunique(), f.label.sum(), len(f.probabilities[0]))';
  expect(await runPython('mlflow', '-c', [summary, join(cwd, 'scored.parquet')])).toBe(
    'id time label probabilities 150 15 150 3\n',
  );

  // The same command catches a worse model.
  writeFileSync(join(cwd, 'worse.yaml'), configs[0].replace('forest.onnx', stumpPath));
  const worse = await shell(compare.replace('gateway.yaml', 'worse.yaml'));
  expect([worse.code, worse.stdout]).toEqual([1, expect.stringMatching(/100 agree.*Changed labels.* 2 +1 +50\n/s)]);

  await moveTo(1);
  await send(rows);
  await eventually(async () => JSON.parse((await shell(shadow)).stdout)).toMatchObject({
    agree: 150,
    disagree: 0,
    errors: 0,
  });

  await moveTo(2);
  const read = async (name, labels) => sumOf((await shell(metrics)).stdout, `tensorgate_${name}`, labels);
  const usual = rows.filter((_, at) => at % 3 > 0);
  for (const [at, stream] of [usual, usual.map((row) => row.map((value) => value + 2))].entries()) {
    await send(stream);
    await eventually(() => gateway.metric('tensorgate_records_total', { sink: 'monitor' })).toBe(at + 1);
    expect(await read('monitor_value', { output: 'is_drift' })).toBe(at);
    expect((await shell(metrics)).stdout.match(/output="distance"/g)).toHaveLength(4);
  }
  for (let round = 0; round < 5; round++) expect(await send(rows)).toEqual(forest.predict);
  for (const served_by of ['old', 'candidate'])
    expect(await read('served_requests_total', { served_by, code: 200 })).toBeGreaterThan(0);
});
