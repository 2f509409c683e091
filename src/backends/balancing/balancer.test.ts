import { expect, test } from 'vitest';
import { cheapest, homeOf, Peer } from './balancer.js';

function peersWith(...latencies) {
  return latencies.map((latencyMs, at) => {
    const peer = new Peer(`replica-${at}`, undefined);
    peer.succeeded(latencyMs, 0);
    return peer;
  });
}

test('shares calls by latency and load', () => {
  const peers = peersWith(10, 30);
  const calls = [0, 0];
  for (let call = 0; call < 40; call++) {
    const peer = cheapest(peers, 0);
    peer.began(0);
    calls[peers.indexOf(peer)]++;
  }
  expect(calls).toEqual([30, 10]);
});

test('a replica that hangs loses its calls, however fast it was', () => {
  const [hung, slow] = peersWith(1, 50);
  hung.began(0);
  expect(cheapest([hung, slow], 5)).toBe(hung);
  expect(cheapest([hung, slow], 100)).toBe(slow);
});

test.for([5, 5_000])('a replica that refuses does not win by being quick (the other takes %i ms)', (latencyMs) => {
  const [refusing, working] = peersWith(latencyMs, latencyMs);
  refusing.refused(0);
  expect(cheapest([refusing, working], 0)).toBe(working);
});

test('a call given up early does not make a replica look fast', () => {
  const [slow, fast] = peersWith(100, 50);
  for (let call = 0; call < 20; call++) slow.outlasted(1, 0);
  expect(cheapest([slow, fast], 0)).toBe(fast);
});

test('a replica that was slow is tried again', () => {
  const [slow, fast] = peersWith(1_000, 10);
  for (let now = 1_000; now <= 30_000; now += 1_000) fast.succeeded(10, now);
  expect(cheapest([slow, fast], 30_000)).toBe(slow);
});

test('an ejected replica is used only when no other is left', () => {
  const [ejected, slow] = peersWith(1, 1_000);
  ejected.eject(0);
  expect(cheapest([ejected, slow], 0)).toBe(slow);
  expect(cheapest([ejected, slow], 0, slow)).toBe(ejected);
});

test('removing a replica moves only its own sequences', () => {
  const peers = peersWith(1, 1, 1);
  const others = Array.from({ length: 90 }, (_, id) => String(id)).filter((id) => homeOf(peers, id) !== peers[0]);
  expect(others.length).toBeGreaterThan(45);
  for (const id of others) expect(homeOf(peers.slice(1).reverse(), id)).toBe(homeOf(peers, id));
});
