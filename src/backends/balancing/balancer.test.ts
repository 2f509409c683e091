import { expect, test } from 'vitest';
import { cheapest, homeOf, Peer } from './balancer.js';

function peersWith(...latencies) {
  return latencies.map((latencyMs, at) => {
    const peer = new Peer(`replica-${at}`, undefined);
    for (const ms of [900 * at, latencyMs]) peer.of('m').succeeded(ms, 0);
    return peer;
  });
}

/** One caller's calls, a millisecond apart. `answer` settles each at its replica's standing. */
function sharesOf(peers, count, answer) {
  const calls = peers.map(() => 0);
  for (let now = 0; now < count; now++) {
    const peer = cheapest(peers, 'm', now);
    peer.of('m').began(now);
    answer(peer.of('m'), peers.indexOf(peer), now);
    calls[peers.indexOf(peer)]++;
  }
  return calls;
}

test('shares calls by latency and load', () => {
  const peers = peersWith(100, 300);
  const [fast, slow] = sharesOf(peers, 40, () => undefined);
  expect(fast / slow).toBeGreaterThan(2);
  expect(fast / slow).toBeLessThan(3.5);
});

test('equal replicas take turns, whatever their first calls cost', () => {
  const calls = sharesOf(peersWith(1.5, 0.4, 0.9), 300, (standing, _, now) => {
    standing.succeeded(0.3 + (now % 7) / 10, now);
    standing.ended();
  });
  expect(Math.min(...calls)).toBeGreaterThan(40);
});

test.for([0.5, 50])('a replica that fails at once draws no calls from one that takes %d ms', (latencyMs) => {
  const [failing] = sharesOf(peersWith(0, 0), 1000, (standing, at, now) => {
    if (at === 0) standing.failed(now);
    else standing.succeeded(latencyMs, now);
    standing.ended();
  });
  expect(failing).toBeLessThan(10);
});

test('how a replica does with one model says nothing about another', () => {
  const [first, second] = peersWith(5, 50);
  first.of('broken').refused(0);
  expect(cheapest([first, second], 'broken', 0)).toBe(second);
  expect(cheapest([first, second], 'm', 0)).toBe(first);
});

test('a replica that hangs loses its calls, however fast it was', () => {
  const [hung, slow] = peersWith(1, 50);
  hung.of('m').began(0);
  expect(cheapest([hung, slow], 'm', 5)).toBe(hung);
  expect(cheapest([hung, slow], 'm', 100)).toBe(slow);
});

test.for([5, 5_000])('a replica that refuses does not win by being quick (the other takes %i ms)', (latencyMs) => {
  const [refusing, working] = peersWith(latencyMs, latencyMs);
  refusing.of('m').refused(0);
  expect(cheapest([refusing, working], 'm', 0)).toBe(working);
});

test('a call given up early does not make a replica look fast', () => {
  const [slow, fast] = peersWith(100, 50);
  for (let call = 0; call < 20; call++) slow.of('m').outlasted(1, 0);
  expect(cheapest([slow, fast], 'm', 0)).toBe(fast);
});

test('a replica that was slow is tried again', () => {
  const [slow, fast] = peersWith(1_000, 10);
  for (let now = 1_000; now <= 30_000; now += 1_000) fast.of('m').succeeded(10, now);
  expect(cheapest([slow, fast], 'm', 30_000)).toBe(slow);
});

test('an ejected replica is used only when no other is left', () => {
  const [ejected, slow] = peersWith(1, 1_000);
  ejected.eject(0);
  expect(cheapest([ejected, slow], 'm', 0)).toBe(slow);
  expect(cheapest([ejected, slow], 'm', 0, slow)).toBe(ejected);
});

test('removing a replica moves only its own sequences', () => {
  const peers = peersWith(1, 1, 1);
  const others = Array.from({ length: 90 }, (_, id) => String(id)).filter((id) => homeOf(peers, id) !== peers[0]);
  expect(others.length).toBeGreaterThan(45);
  for (const id of others) expect(homeOf(peers.slice(1).reverse(), id)).toBe(homeOf(peers, id));
});
