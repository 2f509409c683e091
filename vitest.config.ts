import { defineConfig } from 'vitest/config';

// The gateway turns ONNX Runtime's usage telemetry off itself; this covers the peers that the tests start.
process.env.ORT_DISABLE_TELEMETRY = '1';

const PATIENT = { unstubEnvs: true, testTimeout: 60_000, hookTimeout: 60_000 };

export default defineConfig({
  test: {
    projects: [
      {
        test: {
          name: 'unit',
          include: ['src/**/*.test.ts', 'test/**/*.test.ts'],
          exclude: ['test/{interop,faults,registry}/**'],
          // Loading the gateway anew would cost each file a second.
          isolate: false,
          maxWorkers: '100%',
          // Fewer collections of short-lived garbage.
          execArgv: ['--min-semi-space-size=32', '--max-semi-space-size=64'],
          ...PATIENT,
        },
      },
      // These replace the registry, which no other test may see.
      { test: { name: 'registry', include: ['test/registry/*.test.ts'], maxWorkers: '100%', ...PATIENT } },
      // Real processes, signals and time limits.
      { test: { name: 'faults', include: ['test/faults/*.test.ts'], fileParallelism: false, ...PATIENT } },
      {
        // Real servers are heavy, and a first run installs them.
        test: {
          name: 'interop',
          include: ['test/interop/**/*.test.ts'],
          fileParallelism: false,
          testTimeout: 180_000,
          hookTimeout: 1_800_000,
        },
      },
    ],
  },
});
