import { expect, test } from 'vitest';
import { FakeClock } from '../../../test/support/clock.js';
import { endpointsOf } from '../endpoint.js';
import { Roster } from './roster.js';

function open(resolve = undefined) {
  const clock = new FakeClock();
  const state = { up: true, probes: [], closed: [], changes: [] };
  const roster = new Roster({
    endpoints: endpointsOf({ url: ['http://models.test:80'] }),
    connect: ({ address }) => ({
      healthy: async () => state.probes.push(clock.now()) && state.up,
      close: async () => state.closed.push(address),
    }),
    resolve,
    intervalMs: 5_000,
    clock,
    onChange: (_, up) => state.changes.push(up),
  });
  const fail = (times) => {
    for (let call = 0; call < times; call++) roster.failed(roster.peers[0]);
  };
  return { clock, state, roster, fail, names: () => roster.peers.map(({ name }) => name) };
}

test('three failed connections in a row eject a replica', () => {
  const { roster, state, fail } = open();
  fail(2);
  roster.peers[0].heard();
  fail(2);
  expect(state.changes).toEqual([]);
  fail(5);
  expect(state.changes).toEqual([false]);
});

test('an ejected replica is probed at doubling intervals, and returns when a probe passes', async () => {
  const { clock, state, fail } = open();
  state.up = false;
  fail(3);
  await clock.advance(18_000);
  expect(state.probes.map((at, n) => at - (state.probes[n - 1] ?? 1))).toEqual([
    250, 500, 1000, 2000, 4000, 5000, 5000,
  ]);
  state.up = true;
  await clock.advance(5_000);
  expect(state.changes).toEqual([false, true]);
});

test('a failed health check ejects a replica, and a late answer does not bring it back', async () => {
  const { clock, state, roster } = open();
  state.up = false;
  await clock.advance(5_000);
  roster.peers[0].succeeded(10, clock.now());
  expect(state.changes).toEqual([false]);
  expect(roster.peers[0].ejectedUntil).toBeDefined();
});

test("follows a name's addresses, and keeps the last ones while it does not resolve", async () => {
  let addresses = ['127.0.0.1', '127.0.0.2'];
  const { clock, state, roster, names } = open(async () => addresses ?? Promise.reject(new Error('no such name')));
  await clock.advance(0);
  const kept = roster.peers[1];
  addresses = undefined;
  await clock.advance(5_000);
  expect(names()).toEqual(['127.0.0.1:80', '127.0.0.2:80']);
  addresses = ['127.0.0.2', '::1'];
  await clock.advance(5_000);
  expect(names()).toEqual(['127.0.0.2:80', '[::1]:80']);
  expect(roster.peers[0]).toBe(kept);
  expect(state.closed).toEqual(['models.test:80', '127.0.0.1:80']);
});

test('an ejection has the name looked up at once', async () => {
  let address = '127.0.0.1';
  const { clock, fail, names } = open(async () => [address]);
  await clock.advance(0);
  address = '127.0.0.2';
  fail(3);
  await clock.advance(1);
  expect(names()).toEqual(['127.0.0.2:80']);
});

test('once closed, it probes no more', async () => {
  const { clock, state, roster } = open();
  await roster.close();
  await clock.advance(60_000);
  expect(state).toMatchObject({ probes: [], closed: ['models.test:80'] });
});
