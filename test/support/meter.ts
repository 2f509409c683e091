import { onTestFinished } from 'vitest';
import { neverFits } from '../../src/core/memory/budget.js';
import { setMeter } from '../../src/core/memory/meter.js';

/** Until the test ends, decoders on this thread may report this much in all. */
export function limitMeter(limit) {
  let spent = 0;
  const usual = setMeter((bytes) => {
    spent += bytes;
    if (spent > limit) throw neverFits(limit);
  });
  onTestFinished(() => void setMeter(usual));
}
