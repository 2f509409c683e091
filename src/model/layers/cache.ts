import { randomUUID } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import type { CacheSettings } from '../../config/model-schema.js';
import { Cancellation } from '../../core/cancellation.js';
import type { Clock } from '../../core/clock.js';
import { type InferRequest, type InferResponse, isStateful } from '../../core/inference.js';
import { Account } from '../../core/memory/budget.js';
import type { BoundLayer, Context, Service, Trace } from '../../core/service.js';
import { needing } from '../../core/service.js';
import { byteSize, documentTensor, isBytes, type Tensor } from '../../core/tensor.js';
import { callKey, digest, tensorKey } from '../batching/key.js';

export const CACHE_RESULTS = ['hit', 'miss', 'shared'] as const;
export type CacheResult = (typeof CACHE_RESULTS)[number];

/** Roughly what an entry, and each string in it, costs besides its data. */
const ENTRY_BYTES = 1024;
const STRING_BYTES = 128;

/** A backend call that several identical requests wait for. It is called off when the last of them leaves. */
interface Flight {
  readonly answer: Promise<InferResponse>;
  readonly cancellation: Cancellation;
  readonly trace: Trace;
  /** A caller who came later would outlast the call. */
  readonly joinableUntil: number;
  waiting: number;
}

/** Keeps answers by the bound request and the caller's scope, so one entry serves every protocol. */
export function cache(
  { ttl, maxSize }: CacheSettings,
  timeoutMs: number,
  clock: Clock,
  onResult: (result: CacheResult) => void,
): BoundLayer {
  const answers = new LRUCache<string, InferResponse>({ maxSize, ttl, ttlResolution: 0, perf: clock, sizeCalculation });
  const flights = new Map<string, Flight>();

  function takeOff(key: string, next: Service, request: InferRequest, context: Context): Flight {
    const cancellation = new Cancellation();
    const trace = { ...context.trace };
    const land = (): void => {
      if (flights.get(key) === flight) flights.delete(key);
    };
    // Carried rows are written anew, so that the reply is taken apart and holds nothing that is this caller's own.
    const relay = request.carriage ? undefined : request.relay;
    // It has nothing of the first caller's, who may be in a greater hurry than those who join.
    const memory = new Account(context.memory.budget);
    const own = { ...context, cancellation, memory, trace, deadline: clock.now() + 2 * timeoutMs };
    const answer = next({ ...request, relay, streams: false, id: request.id && randomUUID() }, own)
      .then((response) => {
        const kept = detached(response);
        answers.set(key, kept);
        return kept;
      })
      .finally(() => {
        land();
        memory.close();
      });
    const flight: Flight = { answer, cancellation, trace, waiting: 0, joinableUntil: own.deadline - timeoutMs };
    cancellation.onCancel(land);
    flights.set(key, flight);
    return flight;
  }

  return needing('rows', (next) => async (request, context) => {
    if ((request.relay && request.likeness === undefined) || isStateful(request)) return next(request, context);
    const key = keyOf(request, context);
    const kept = answers.get(key);
    const latest = flights.get(key);
    const underWay = latest && clock.now() <= latest.joinableUntil ? latest : undefined;
    onResult(kept ? 'hit' : underWay ? 'shared' : 'miss');
    context.trace.cache = kept || underWay ? 'hit' : 'miss';
    if (kept) return kept;

    const flight = underWay ?? takeOff(key, next, request, context);
    flight.waiting++;
    const response = await new Promise<InferResponse>((resolve, reject) => {
      flight.answer.then(resolve, reject);
      context.cancellation.onCancel((reason) => {
        reject(reason);
        if (--flight.waiting === 0) flight.cancellation.cancel(reason);
      });
    });
    const { queueMs, backendMs, batchRows, steps } = flight.trace;
    if (!underWay) Object.assign(context.trace, { queueMs, backendMs, batchRows, steps });
    return response;
  });
}

function keyOf(request: InferRequest, context: Context): string {
  const { inputs, index, relay, carriage } = request;
  const tensors = relay && !carriage ? [documentTensor('', relay.body)] : index ? [...inputs, index] : inputs;
  const layout = tensors.map((tensor) => `${tensorKey(tensor)} ${tensor.shape}`).join('');
  return digest(tensors, `${context.scope}|${callKey(request, context)}${layout}`);
}

/** An answer fit to be kept: with no id of one call, and no view that holds on to a whole batch's reply. */
function detached(response: InferResponse): InferResponse {
  const copy = (tensor: Tensor): Tensor => ({
    ...tensor,
    data: isBytes(tensor.data) ? ownBuffers(tensor.data) : ownStorage(tensor.data),
    nulls: tensor.nulls && Uint8Array.from(tensor.nulls),
  });
  return { ...response, id: undefined, outputs: response.outputs.map(copy) };
}

/** Buffer's own `slice` would only make another view. */
function ownStorage<Data extends Exclude<Tensor['data'], readonly Buffer[]>>(data: Data): Data {
  return (Buffer.isBuffer(data) ? Uint8Array.from(data) : data.slice()) as Data;
}

function ownBuffers(elements: readonly Buffer[]): Buffer[] {
  const store = Buffer.allocUnsafeSlow(elements.reduce((size, element) => size + element.length, 0));
  let at = 0;
  return elements.map((element) => {
    at += element.copy(store, at);
    return store.subarray(at - element.length, at);
  });
}

function sizeCalculation({ outputs, relay }: InferResponse): number {
  const sizeOf = (output: Tensor) => byteSize(output) + (isBytes(output.data) ? output.data.length * STRING_BYTES : 0);
  return outputs.reduce((size, output) => size + sizeOf(output), ENTRY_BYTES + (relay?.body.length ?? 0));
}
