import { expect, test } from 'vitest';
import { FakeClock } from '../../../test/support/clock.js';
import { Keepalive } from './keepalive.js';

function open({ answersPings }) {
  const clock = new FakeClock();
  const line = { read: 0, pings: [], cutAt: undefined };
  const keepalive = new Keepalive(
    {
      bytesRead: () => line.read,
      ping() {
        line.pings.push(clock.now());
        if (answersPings) line.read += 17;
      },
      cut() {
        line.cutAt = clock.now();
        keepalive.close();
      },
    },
    clock,
  );
  return { clock, line, keepalive };
}

test('a connection that stays silent is cut after 15 s, even if its callers have given up', async () => {
  const { clock, line, keepalive } = open({ answersPings: false });
  keepalive.asked();
  await clock.advance(500);
  keepalive.ended(false);
  await clock.advance(60_000);
  expect(line).toMatchObject({ pings: [5_001], cutAt: 15_001 });
});

test("a call that takes long draws no more pings than servers' default policies allow", async () => {
  const { clock, line, keepalive } = open({ answersPings: true });
  keepalive.asked();
  await clock.advance(700_000);
  expect(line).toMatchObject({ pings: [5_001, 305_001, 605_001], cutAt: undefined });
});

test('an idle connection is never pinged', async () => {
  const { clock, line, keepalive } = open({ answersPings: true });
  keepalive.asked();
  line.read += 100;
  keepalive.ended(true);
  await clock.advance(700_000);
  expect(line.pings).toEqual([]);
});
