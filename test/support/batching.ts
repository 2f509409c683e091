import { vi } from 'vitest';
import { startModel } from './gateway.js';
import { rowsRequest, startV2 } from './v2.js';

/**
 * A batched model on a fake V2 server, and a way to make requests arrive together that does not depend on timing:
 * one call is held at the backend until all the others are in the queue.
 */
export async function startBatched(model, { metadata = undefined, settings = {}, batching = {}, ...options } = {}) {
  let gate: Promise<void> | undefined;
  const fake = await startV2(
    async (request, raw) => {
      await gate;
      return model(request, raw);
    },
    { metadata, ...options },
  );
  const gateway = await startModel(
    { ...fake.backend, ...options.backend },
    { batching: { maxInFlight: 1, ...batching }, ...settings },
    options.rest,
  );
  const held = () => gateway.server.runtime.deployment.models.get('m').load.requests;
  const infer = (body, headers = {}) => gateway.post('/v2/models/m/infer', body, headers);

  /** Each of `bodies` is a V2 request or a function that sends one. `calls` are the backend calls that they caused. */
  async function together(bodies, blocker = rowsRequest([[0]])) {
    const before = fake.posts().length;
    let open = () => {};
    gate = new Promise((resolve) => {
      open = resolve;
    });
    const first = infer(blocker);
    await vi.waitUntil(() => fake.posts().length > before, { timeout: 20_000, interval: 1 });
    const pending = [];
    let answered = 0;
    for (const body of bodies) {
      pending.push((typeof body === 'function' ? body() : infer(body)).finally(() => answered++));
      await vi.waitUntil(() => held() + answered > pending.length, { timeout: 20_000, interval: 1 });
    }
    open();
    const [, ...replies] = await Promise.all([first, ...pending]);
    return {
      replies,
      calls: fake
        .posts()
        .slice(before + 1)
        .map(({ json }) => json),
    };
  }

  return { fake, gateway, infer, together };
}

/** Holds a backend's calls from `gather` until that many requests are with the gateway's model `m`. */
export function crowdGate() {
  let full: Promise<unknown> | undefined;
  return {
    pass: async (reply) => {
      await full;
      return reply;
    },
    gather({ server }, requests) {
      const { load } = server.runtime.deployment.models.get('m');
      full = vi.waitUntil(() => load.requests >= requests, { timeout: 20_000, interval: 1 });
    },
  };
}
