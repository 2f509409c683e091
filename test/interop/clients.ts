import { fileURLToPath } from 'node:url';
import { type EnvironmentName, runPython } from './peers/index.js';

/** Runs `clients/<script>` with `input` as its one argument, and reads its last line of output, both as JSON. */
export async function runClient(environment: EnvironmentName, script: string, input: object) {
  const path = fileURLToPath(new URL(`clients/${script}`, import.meta.url));
  const output = await runPython(environment, path, [JSON.stringify(input)]);
  return JSON.parse(output.trim().split('\n').at(-1)!);
}
