import { expect, test } from 'vitest';
import { collectGarbage } from '../../core/garbage.js';
import { Account, Budget, Holder } from '../../core/memory/budget.js';
import { HeapMeter } from './heap.js';

const MiB = 2 ** 20;

test('what a served task leaves behind keeps no other out, and what one still holds does', () => {
  const budget = new Budget(128 * MiB, undefined, Holder.thread);
  collectGarbage();
  collectGarbage();
  const heap = new HeapMeter(budget);
  const held = [Buffer.alloc(90 * MiB)];
  heap.publish();
  const account = new Account(budget);
  expect(() => account.take(60 * MiB)).toThrow('server.maxMemory');
  held.pop();
  heap.served();
  account.take(60 * MiB);
  expect(budget.used).toBeLessThan(90 * MiB);
});
