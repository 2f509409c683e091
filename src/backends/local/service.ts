import type { Send } from '../../core/replica.js';
import { parcelOf } from '../../core/replica.js';
import type { Service } from '../../core/service.js';
import type { Job, WireTensor } from './messages.js';
import { fromWire, toWire } from './messages.js';

/** Writes one model's calls as jobs for its workers, and reads the results. */
export function localService(send: Send<Job, readonly WireTensor[]>): Service {
  return async (request, context) => {
    const job = {
      inputs: request.inputs.map(toWire),
      outputs: request.outputs?.length ? [...new Set(request.outputs.map(({ name }) => name))] : undefined,
    };
    const { content } = await send(
      parcelOf(
        request,
        job,
        job.inputs.reduce((size, { raw }) => size + raw.length, 0),
      ),
      context,
    );
    return { outputs: content.map(fromWire) };
  };
}
