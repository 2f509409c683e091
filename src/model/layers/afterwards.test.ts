import { expect, test } from 'vitest';
import { Afterwards } from './afterwards.js';

/** The calls that a chore is asked about and is run on, and whether each was timed. */
async function callsSeen({ sample, draws, declined = [] }) {
  const seen = { asked: [], run: [], clockReads: 0 };
  let call = 0;
  const chore = {
    sample,
    declines: () => seen.asked.push(call) > 0 && declined.includes(call),
    run: ({ outcome }) => void seen.run.push(outcome.call),
  };
  const afterwards = new Afterwards(chore, { clock: { now: () => seen.clockReads++ }, random: () => draws[call] });
  const service = afterwards.layer(async () => ({ call }));
  for (; call < draws.length; call++) expect(await service({ operation: 'predict' }, {})).toEqual({ call });
  afterwards.start();
  return seen;
}

test('a call outside the sample is neither offered to the chore nor timed', async () => {
  const draws = [0, 0.25, 0.2, 0.99];
  expect(await callsSeen({ sample: 0.25, draws })).toEqual({ asked: [0, 2], run: [0, 2], clockReads: 4 });
  expect(await callsSeen({ sample: 0, draws })).toEqual({ asked: [], run: [], clockReads: 0 });
});

test('a call that the chore declines is answered, and not timed', async () => {
  const seen = await callsSeen({ sample: 1, draws: [0, 0.5, 0.99], declined: [0, 2] });
  expect(seen).toEqual({ asked: [0, 1, 2], run: [1], clockReads: 2 });
});
