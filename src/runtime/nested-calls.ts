import { dependenciesOf } from '../config/links.js';
import { isFloat } from '../core/datatype.js';
import { GatewayError, quote, toGatewayError } from '../core/errors.js';
import { ownRequest } from '../core/inference.js';
import type { Context } from '../core/service.js';
import { nestedContext } from '../core/service.js';
import type { Tensor } from '../core/tensor.js';
import type { Deployment } from './deployment.js';

/** Serves the calls that local backends make of other models, and refuses those that would wait for themselves. */
export class NestedCalls {
  /** One for each call under way: the backend that waits, and those that it may be waiting for. */
  readonly #waits = new Set<{ readonly from: string; readonly on: readonly string[] }>();

  async call(
    deployment: Deployment,
    from: string,
    name: string,
    inputs: readonly Tensor[],
    context: Context,
  ): Promise<readonly Tensor[]> {
    const { models } = deployment;
    const refusal = (why: string) => new GatewayError('model_failed', `the module called ${quote(name)}, ${why}`);
    const model = models.get(name);
    if (!model) throw refusal('which is no model of the config');
    const wait = { from, on: backendsBehind(name, models) };
    if (this.#reach(wait.on).has(from)) throw refusal('which leads back to the module');

    this.#waits.add(wait);
    deployment.enter();
    const request = ownRequest({ inputs });
    try {
      // The run has begun, so its request can no longer start over on the other thread.
      context.memory.allowance = Infinity;
      context.memory.take(request.size);
      const { outputs } = await model.service(request, nestedContext(context));
      const gappy = outputs.find(({ datatype, nulls }) => nulls && !isFloat(datatype));
      if (gappy) throw new GatewayError('bad_reply', `${quote(gappy.name)} has nulls, which a module cannot be given`);
      return outputs;
    } catch (error) {
      const failure = toGatewayError(error);
      throw failure.with(`calling ${quote(name)}: ${failure.message}`);
    } finally {
      context.memory.give(request.size);
      deployment.leave();
      this.#waits.delete(wait);
    }
  }

  #reach(backends: readonly string[]): Set<string> {
    const reached = new Set(backends);
    for (const backend of reached) {
      for (const { from, on } of this.#waits) if (from === backend) for (const other of on) reached.add(other);
    }
    return reached;
  }
}

function backendsBehind(name: string, models: Deployment['models']): string[] {
  const { settings } = models.get(name)!;
  return [settings.backend ?? [], ...dependenciesOf(settings).map((other) => backendsBehind(other, models))].flat();
}
