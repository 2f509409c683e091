import { parseConfig } from '../../../config/parse.js';
import { ConfigError } from '../../../config/problems.js';
import type { Signature } from '../../../core/signature.js';
import { openQuietly } from '../../quiet-runtime.js';

/** What an ONNX file takes and gives. */
export async function signatureOfGraph(path: string): Promise<Signature> {
  const config = { backends: { graph: { type: 'onnx', path } }, models: { graph: { backend: 'graph' } } };
  try {
    const runtime = await openQuietly(parseConfig(config, process.cwd()));
    return await runtime.deployment.models
      .get('graph')!
      .signature()
      .finally(() => runtime.close());
  } catch (error) {
    throw error instanceof ConfigError ? new Error(error.problems[0]!.message) : error;
  }
}
