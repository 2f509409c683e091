import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { freePorts } from '../test/interop/peers/process.js';
import type { Comparison } from './harness/comparison.js';
import { interleave, throughputRow } from './harness/rounds.js';
import { startFake, startGateway } from './harness/servers.js';
import { atLeast, ratios } from './harness/spread.js';
import { translatedSum } from './harness/traffic.js';
import { underWrk } from './harness/wrk.js';

export const capture: Comparison = async (run) => {
  const folder = await mkdtemp(join(tmpdir(), 'capture-'));
  const fake = await run.own(startFake());
  const captures = {
    'No capture': undefined,
    'To files': { path: join(folder, 'captured') },
    'To a full disk': { path: join(folder, 'blocked/captured') },
    'To a dead sink': { url: `http://127.0.0.1:${(await freePorts('port')).port}` },
  };
  const contenders = [];
  for (const [name, capture] of Object.entries(captures)) {
    const gateway = await run.own(startGateway({ type: 'v2', url: fake.url }, { sum: { batching: true, capture } }));
    contenders.push(underWrk(name, [gateway, fake], translatedSum()));
  }
  await writeFile(join(folder, 'blocked'), '');
  try {
    const [plain, ...others] = await interleave(run, contenders, { seconds: 1, turns: 5 });
    return [
      throughputRow(plain!),
      ...others.map(({ name, perSecond }) =>
        atLeast(`${name}, over that`, ratios(perSecond, plain!.perSecond), 0.9, 'x'),
      ),
    ];
  } finally {
    await Promise.all(contenders.map(({ servers }) => servers[0]!.stop()));
    await rm(folder, { recursive: true });
  }
};
