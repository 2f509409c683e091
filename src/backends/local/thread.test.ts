import { expect, onTestFinished, test, vi } from 'vitest';
import { ModelThread } from './thread.js';

const started = vi.hoisted(() => []);

vi.mock('node:worker_threads', () => ({
  Worker: class {
    constructor() {
      started.push(process.env.ORT_DISABLE_TELEMETRY);
      throw new Error('not started');
    }
  },
}));

test("the runtime's telemetry is switched off before a worker starts", () => {
  vi.stubEnv('ORT_DISABLE_TELEMETRY', undefined);
  onTestFinished(() => void vi.unstubAllEnvs());
  expect(() => new ModelThread(new Uint8Array(), {})).toThrow('not started');
  expect(started).toEqual(['1']);
});
