import { PARSERS, fuzz as spoil } from '../test/support/fuzz.js';
import type { Comparison } from './harness/comparison.js';
import { figure } from './harness/spread.js';

const LONGEST_MS = 250;

export const fuzz: Comparison = async (run) =>
  Object.entries(PARSERS).map(([what, parser]) => {
    const count = run.quick ? 2_000 : 30_000;
    let [slowestMs, mostUnasked, crashes] = [0, 0, 0];
    for (const { status, asked, allocated, ms, bytes } of spoil(parser, count, 2)) {
      if (ms > LONGEST_MS || status === 500)
        console.error(
          `  ${what}, ${status} in ${ms} ms: ${bytes.length} bytes, ${JSON.stringify(bytes.toString('latin1', 0, 200))}`,
        );
      slowestMs = Math.max(slowestMs, ms);
      mostUnasked = Math.max(mostUnasked, allocated - asked);
      if (status === 500) crashes++;
    }
    return {
      what: `${what}, ${figure(count)} files`,
      measured: `${crashes}; ${figure(slowestMs)} ms; ${figure(mostUnasked / 1e6)} MB`,
      target: `0; ${LONGEST_MS}; 32`,
      met: crashes === 0 && slowestMs <= LONGEST_MS && mostUnasked <= 32e6,
    };
  });
