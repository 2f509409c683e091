import type { ModelStatus } from '../../ui/wire.js';
import type { Model } from '../model/model.js';
import type { Call } from '../runtime/call.js';
import { ifPrompt } from './examples/profile.js';

/** How a model is doing right now, in this worker. */
export async function statusOf(model: Model, call: Call): Promise<ModelStatus> {
  const { name, settings, bounds, policy, records } = model;
  const { upstreams, models } = call.deployment;
  const isVisible = (other: string) => call.models().some((each) => each.name === other);
  const { split = {}, pipeline } = settings;
  const behind = new Set([
    ...Object.keys(split).filter((side) => split[side]! > 0),
    ...Object.values(pipeline?.steps ?? {}).map((step) => step.model),
  ]);
  const [replicas = [], ...others] = await Promise.all([
    settings.backend === undefined
      ? undefined
      : upstreams.get(settings.backend)!.replica.standings(settings.upstreamModel ?? name),
    ...Array.from(behind, async (other) => {
      const isReady = await ifPrompt(models.get(other)!.ready());
      return [
        { replica: isVisible(other) ? other : 'another model', fault: isReady ? undefined : 'this model is not ready' },
      ];
    }),
  ]);
  const queue = bounds.isFull()
    ? [{ replica: 'its queue', fault: `it is full, with ${bounds.load.requests} requests` }]
    : [];
  const learned = policy?.estimate;
  return {
    workers: call.deployment.settings.server.workers,
    places: [...queue, ...replicas, ...others.flat()],
    batcher: learned && learned.fixedMs + learned.perRowMs > 0 ? learned : undefined,
    drift: records?.monitor?.readings,
    shadow: settings.shadow && isVisible(settings.shadow.model) ? records?.shadow?.summary() : undefined,
  };
}
