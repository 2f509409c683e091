import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { textIn } from '../../../test/support/captures.js';
import { scratchFolder } from '../../../test/support/command.js';
import { CaptureFiles } from './capture-files.js';

test('files rest after a second failure in a row, and then go on', async () => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
  onTestFinished(() => vi.useRealTimers());
  const folder = join(scratchFolder(), 'captured');
  const files = new CaptureFiles(folder, 'm', 2 ** 20, { done() {}, drop() {} });
  const restsAfter = async (line) => {
    files.add(Buffer.from(line));
    await files.close();
    return files.isResting;
  };
  writeFileSync(folder, '');
  expect([await restsAfter('a'), await restsAfter('b')]).toEqual([false, true]);
  rmSync(folder);
  vi.advanceTimersByTime(1_000);
  expect([files.isResting, await restsAfter('c'), textIn(folder)]).toEqual([false, false, 'c']);
  // A folder that is moved away is made again.
  rmSync(folder, { recursive: true });
  expect([await restsAfter('d'), await restsAfter('e'), textIn(folder)]).toEqual([false, false, 'de']);
});
