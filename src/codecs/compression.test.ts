import { deflateSync, gzipSync } from 'node:zlib';
import { expect, test, vi } from 'vitest';
import { Cancellation, GONE } from '../core/cancellation.js';
import { Account, Budget } from '../core/memory/budget.js';
import { Collector, requestIntake } from '../core/memory/intake.js';
import { inflated } from './compression.js';

const MiB = 2 ** 20;
const PLAIN = Buffer.alloc(12 * MiB, 'abc');
const intakeOf = (budget) => requestIntake(new Account(budget), 64 * MiB);

test.each([
  ['an empty', 0],
  ['a crowded', 100 * MiB],
])('a body inflates whole in %s budget, and pays for no more than its size', async (_, used) => {
  const budget = new Budget(1024 * MiB);
  new Account(budget).take(used);
  expect((await inflated(gzipSync(PLAIN), 'gzip', intakeOf(budget))).equals(PLAIN)).toBe(true);
  expect(budget.used).toBe(used + PLAIN.length);
});

test('members that follow one another are joined, although the last states only its own size', async () => {
  const body = Buffer.concat([gzipSync(PLAIN), gzipSync('end')]);
  const whole = await inflated(body, 'gzip', intakeOf(new Budget(1024 * MiB)));
  expect(whole.equals(Buffer.concat([PLAIN, Buffer.from('end')]))).toBe(true);
});

test('gzip for which there is no room is refused before any of it is inflated', async () => {
  const budget = new Budget(64 * MiB);
  new Account(budget).take(24 * MiB);
  await expect(inflated(gzipSync(PLAIN), 'gzip', intakeOf(budget))).rejects.toMatchObject({ status: 503 });
  expect(budget.used).toBe(24 * MiB);
});

test('inflating stops when its caller has gone', async () => {
  const wanted = new Cancellation();
  const add = vi.spyOn(Collector.prototype, 'add').mockImplementation(() => wanted.cancel(GONE));
  try {
    await expect(inflated(deflateSync(PLAIN), 'deflate', intakeOf(new Budget(1024 * MiB)), wanted)).rejects.toBe(GONE);
    expect(add).toHaveBeenCalledOnce();
  } finally {
    add.mockRestore();
  }
});

test('a message that is dropped is freed at once', () => {
  const collector = new Collector(intakeOf(new Budget(1024 * MiB)), PLAIN.length);
  collector.add(PLAIN.subarray(0, 2 * MiB));
  const { buffer } = collector.finish();
  collector.drop();
  expect([buffer.byteLength, PLAIN.length]).toEqual([0, 12 * MiB]);
});
