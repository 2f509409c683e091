import { appendFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { scratch, writeConfig } from '../../../test/faults/processes.js';
import { FakeClock } from '../../../test/support/clock.js';
import { Watcher } from './watcher.js';

const configOf = (path) => ({ backends: { b: { type: 'onnx', path } }, models: { m: { backend: 'b' } } });

function watch() {
  const dir = scratch();
  writeFileSync(join(dir, 'old.onnx'), 'old');
  const file = writeConfig(join(dir, 'gateway.yaml'), configOf('old.onnx'));
  const [clock, watcher] = [new FakeClock(), new Watcher({ file })];
  const reload = vi.fn(() => watcher.acknowledge());
  watcher.watch(clock, reload);
  return { dir, file, clock, reload };
}

test('waits until a file that is being written stands still', async () => {
  const { dir, clock, reload } = watch();
  await clock.advance(2_000);
  for (let part = 0; part < 5; part++) {
    appendFileSync(join(dir, 'old.onnx'), 'more');
    await clock.advance(500);
  }
  expect(reload).not.toHaveBeenCalled();
  await clock.advance(5_000);
  expect(reload).toHaveBeenCalledTimes(1);
});

test('reports a broken config once, and again when the file that it lacked arrives', async () => {
  const { dir, file, clock, reload } = watch();
  writeConfig(file, configOf('new.onnx'));
  await clock.advance(5_000);
  expect(reload).toHaveBeenCalledTimes(1);
  writeFileSync(join(dir, 'new.onnx'), 'new');
  await clock.advance(1_000);
  expect(reload).toHaveBeenCalledTimes(2);
});
