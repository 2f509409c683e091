import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { startLoad } from '../faults/load.js';
import { onnx, spawnGateway } from '../faults/processes.js';
import { client } from '../support/http.js';
import { run } from './peers/environment.js';
import { freePorts, HOST, startPeer } from './peers/process.js';

async function startPrometheus(target) {
  const version = await run('prometheus', ['--version']).catch((cause) => {
    throw new Error('this test needs `prometheus` on PATH, as from `apt-get install prometheus`', { cause });
  });
  const { port } = await freePorts('port');
  const peer = await startPeer({
    name: 'prometheus',
    version,
    port,
    ready: ['/-/ready'],
    prepare(dir) {
      const job = { job_name: 'tensorgate', scrape_interval: '1s', static_configs: [{ targets: [target] }] };
      writeFileSync(join(dir, 'prometheus.yml'), JSON.stringify({ scrape_configs: [job] }));
      const flags = [
        '--config.file=prometheus.yml',
        '--storage.tsdb.path=data',
        `--web.listen-address=${HOST}:${port}`,
      ];
      return { command: ['prometheus', ...flags] };
    },
  });
  const http = client(peer.url);
  onTestFinished(() => http.close().then(peer.stop));
  return async (query) => {
    const { data } = (await http.get(`/api/v1/query?query=${encodeURIComponent(query)}`)).json;
    return Number(data.result[0]?.value[1]);
  };
}

test('Prometheus scrapes two workers and sees the true count, also after one has died', async () => {
  const gateway = await spawnGateway({
    server: { workers: 2 },
    log: { access: true },
    backends: { b: onnx('double') },
    models: { m: { backend: 'b', batching: true } },
  });
  const query = await startPrometheus(`${HOST}:${gateway.port}`);
  let answered = 0;
  async function serveAndCompare() {
    const load = startLoad(gateway.url);
    await load.more(1_000);
    await load.stop();
    expect(load.faults).toEqual([]);
    answered += load.answers.length;
    const total = () => query('sum(tensorgate_requests_total{model="m",code="200"})');
    await expect.poll(total, { timeout: 60_000, interval: 250 }).toBe(answered);
    expect(await query('sum(tensorgate_request_duration_seconds_bucket{le="+Inf"})')).toBe(answered);
    expect(await query('sum(tensorgate_batch_rows_sum)')).toBe(answered);
  }

  await serveAndCompare();
  const workers = [...new Set(gateway.logs('request').map(({ pid }) => pid))];
  expect(workers).toHaveLength(2);
  process.kill(workers[0], 'SIGKILL');
  await gateway.logged('a worker was replaced');
  await serveAndCompare();
  expect(await query('sum(resets(tensorgate_requests_total[10m]))')).toBe(0);
  expect(await query('process_resident_memory_bytes')).toBeGreaterThan(0);
});
