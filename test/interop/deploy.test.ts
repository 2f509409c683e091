import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { parseAllDocuments, stringify } from 'yaml';
import { ROOT } from '../support/gateway.js';
import { dashboardQueries } from '../support/queries.js';
import { cached, installFromCondaForge, run } from './peers/environment.js';

const HELM = ['kubernetes-helm=4.2.0'];
const CHART = join(ROOT, 'deploy/helm/tensorgate');
const scratch = mkdtempSync(join(tmpdir(), 'tensorgate-deploy-'));
let helmPath = '';

beforeAll(async () => {
  helmPath = join(await cached('tools/helm', HELM, (dir) => installFromCondaForge(dir, HELM)), 'bin/helm');
});
afterAll(() => rmSync(scratch, { recursive: true }));

function save(name, text) {
  writeFileSync(join(scratch, name), text);
  return join(scratch, name);
}

/** Lints and renders the chart, and has the gateway validate the config in it. Gives the manifests by kind. */
async function render(values) {
  const file = save('values.yaml', stringify(values));
  await run(helmPath, ['lint', '--strict', CHART, '-f', file]);
  const manifests = parseAllDocuments(await run(helmPath, ['template', 'team', CHART, '-f', file])).map((each) =>
    each.toJS(),
  );
  const byKind = Object.fromEntries(manifests.map((manifest) => [manifest.kind, manifest]));
  // The image has the checkout at /app.
  const config = save('gateway.yaml', byKind.ConfigMap.data['gateway.yaml'].replace('/app/', ROOT));
  const verdict = await run(process.execPath, [join(ROOT, 'dist/cli/main.js'), 'validate', '--config', config], {
    env: { TEAM_KEY: 'k' },
  });
  return { ...byKind, verdict };
}

test('the chart serves the demo with no values', async () => {
  const { verdict, Deployment, PodDisruptionBudget } = await render({});
  expect(verdict).toMatch(/is valid: iris$/m);
  expect(Deployment.spec.template.spec.containers[0].readinessProbe.httpGet.path).toBe('/v2/health/ready');
  expect(PodDisruptionBudget.spec.selector).toEqual(Deployment.spec.selector);
});

test.each([
  [{}, '614MiB'],
  [{ resources: { limits: { memory: '2.5Gi' } }, config: { server: { workers: 2 } } }, '819MiB'],
  [{ resources: { limits: { memory: 2e9 } } }, '1321MiB'],
  [{ config: { server: { maxMemory: '100MiB' } } }, '100MiB'],
])("the chart derives maxMemory from the pod's limit: %j", async (values, expected) => {
  expect((await render(values)).ConfigMap.data['gateway.yaml']).toContain(`maxMemory: ${expected}`);
});

test("the chart renders a team's config, with its ports, an autoscaler and a ServiceMonitor", async () => {
  const { verdict, Deployment, Service, HorizontalPodAutoscaler, ServiceMonitor } = await render({
    autoscaling: { enabled: true },
    serviceMonitor: { enabled: true },
    config: {
      server: { grpcPort: 8001, maxBodySize: 100_000_000 },
      backends: { triton: { type: 'v2', url: 'http://127.0.0.1:1' } },
      models: { fraud: { backend: 'triton', batching: { maxRows: 64 } } },
      mounts: [{ port: 5000, protocol: 'mlflow1', model: 'fraud' }],
      // biome-ignore lint/suspicious/noTemplateCurlyInString: this is the config's own variable.
      auth: { keys: [{ key: '${TEAM_KEY}' }] },
    },
  });
  expect(verdict).toMatch(/is valid: fraud$/m);
  expect(Service.spec.ports.map(({ port }) => port)).toEqual([8001, 8080, 5000]);
  expect(Deployment.spec.replicas).toBeUndefined();
  expect(HorizontalPodAutoscaler.spec.scaleTargetRef.name).toBe(Deployment.metadata.name);
  expect(Service.metadata.labels).toMatchObject(ServiceMonitor.spec.selector.matchLabels);
});

test("the chart's Job scores a file, a shard to a pod", async () => {
  const input = save('rows.csv', 'id,a,b,c,d\n"x\\"",5.1,3.5,1.4,0.2\ny,6.7,3,5.2,2.3\n');
  const { Job } = await render({
    score: { model: 'iris', input, output: join(scratch, '{shard}.csv'), keep: ['id'], escape: 'backslash', shards: 2 },
  });
  expect(Job.spec).toMatchObject({ completionMode: 'Indexed', completions: 2 });
  const [{ args, env }] = Job.spec.template.spec.containers;
  for (const [index, row] of ['"x""",0,', 'y,2,'].entries()) {
    const own = args.map((arg) => arg.replace(`$(${env[0].name})`, index).replace('/etc/tensorgate', scratch));
    await run(process.execPath, [join(ROOT, 'dist/cli/main.js'), ...own]);
    expect(
      readFileSync(join(scratch, `${index}.csv`), 'utf8')
        .trim()
        .split('\n')
        .slice(1),
    ).toEqual([expect.stringContaining(row)]);
  }
});

test("promtool accepts the scrape config, the alerts and the dashboard's queries", async () => {
  expect(await run('promtool', ['check', 'config', join(ROOT, 'deploy/prometheus/prometheus.yml')])).toContain(
    '11 rules found',
  );
  const rules = dashboardQueries.map((query, at) => ({
    record: `panel_${at}`,
    expr: query.replaceAll('$__rate_interval', '5m'),
  }));
  const file = save('panels.yml', stringify({ groups: [{ name: 'panels', rules }] }));
  expect(await run('promtool', ['check', 'rules', file])).toContain(`${rules.length} rules found`);
});
