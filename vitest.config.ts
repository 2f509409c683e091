import { defineConfig } from 'vitest/config';

// The gateway turns ONNX Runtime's usage telemetry off itself; this covers the peers that the tests start.
process.env.ORT_DISABLE_TELEMETRY = '1';

export default defineConfig({
  test: {
    projects: [
      {
        test: {
          name: 'unit',
          include: ['src/**/*.test.ts', 'test/**/*.test.ts'],
          exclude: ['test/interop/**'],
          testTimeout: 60_000,
          hookTimeout: 60_000,
        },
      },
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
