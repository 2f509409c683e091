import { statSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { z } from 'zod';
import { count, location } from '../../core/units.js';
import type { LocalBackend } from '../local.js';
import { graphIn } from '../shared/graph-folder.js';

export const ONNX_KEYS = {
  path: location.describe('The `.onnx` file, a model folder, or `hf:NAME` with an optional `@REVISION`.'),
  graph: z
    .string()
    .min(1)
    .optional()
    .describe('The file within that folder, if not `onnx/model.onnx` or `model.onnx`.'),
  intraOpThreads: count.optional().describe("Threads within one operator. ONNX Runtime's default is one per core."),
  interOpThreads: count.optional().describe('Threads across operators. Setting it runs independent ones in parallel.'),
  executionProviders: z.array(z.string()).min(1).default(['cpu']).describe('In order of preference.'),
};

export type OnnxSettings = z.output<z.ZodObject<typeof ONNX_KEYS>>;

export interface OnnxSetup {
  readonly settings: OnnxSettings;
  readonly bytes: Uint8Array;
}

export function onnxBackend(settings: OnnxSettings): LocalBackend {
  const folder = statSync(settings.path, { throwIfNoEntry: false })?.isDirectory() ? settings.path : undefined;
  return {
    folder,
    protocol: 'onnx',
    operations: ['predict'],
    // Accepted and ignored, as by Triton's ONNX backend.
    parameters: true,
    selectsOutputs: true,
    title: `the ONNX model ${settings.path}`,
    // The same file from src and from dist, since a worker cannot run TypeScript.
    runner: new URL('../../../dist/protocols/onnx/runner.js', import.meta.url),
    async setup(): Promise<OnnxSetup> {
      // The runtime would report its use to its makers. A worker's `process.env` is a copy that native code does not see.
      process.env.ORT_DISABLE_TELEMETRY ??= '1';
      const path = folder === undefined ? settings.path : graphIn(folder, settings.graph);
      return { settings: { ...settings, path }, bytes: await readFile(path) };
    },
  };
}
