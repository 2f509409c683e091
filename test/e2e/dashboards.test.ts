import { beforeAll, expect, test, vi } from 'vitest';
import { openGateway } from '../support/gateway.js';
import { alertQueries, dashboard, dashboardQueries } from '../support/queries.js';
import { openServer } from '../support/server.js';
import { rowsRequest, tensor, v2Handler } from '../support/v2.js';

/** The label names of each series that a gateway with every feature on exports. */
const exported = new Map();

beforeAll(async () => {
  const fake = await openServer(v2Handler(() => ({ outputs: [tensor('total', 'FP32', [], [1])] })));
  const gateway = await openGateway({
    backends: { b: { type: 'v2', url: fake.url } },
    models: {
      m: {
        backend: 'b',
        batching: true,
        cache: true,
        fallback: 'n',
        shadow: { model: 'n' },
        monitor: { model: 'n', rows: 1 },
      },
      p: { pipeline: { steps: { a: { model: 'n' } }, outputs: { total: 'a.total' } } },
      n: { backend: 'b' },
    },
  });
  for (const model of ['m', 'p']) await gateway.post(`/v2/models/${model}/infer`, rowsRequest([[1]]));
  await vi.waitUntil(() => gateway.metric('tensorgate_monitor_value'), 20_000);
  for (const [, name, labels] of (await gateway.get('/metrics')).text.matchAll(/^(\w+)\{(.*)\}/gm)) {
    exported.set(name, labels.match(/\w+(?==")/g));
  }
  await gateway.close();
  await fake.close();
});

test.each([...alertQueries, ...dashboardQueries, dashboard.templating.list[1].query])(
  'names only metrics and labels that the gateway exports: %s',
  (query) => {
    const metrics = query.match(/tensorgate_\w+/g);
    expect([...exported.keys()]).toEqual(expect.arrayContaining(metrics));
    const grouped = [...query.matchAll(/by \(([^)]*)\)/g)].flatMap(([, names]) => names.split(', '));
    const matched = query.match(/\w+(?=(=|!=|=~|!~)")/g) ?? [];
    for (const metric of metrics)
      expect(exported.get(metric)).toEqual(expect.arrayContaining([...new Set([...grouped, ...matched])]));
  },
);
