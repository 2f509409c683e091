import { createHash } from 'node:crypto';
import type { KeySettings } from '../config/schema.js';
import type { Clock } from '../core/clock.js';
import { GatewayError } from '../core/errors.js';
import type { HeaderLookup } from '../core/message.js';

/** Who is asking. */
export interface Caller {
  /** Keeps one key's cached answers from another. */
  readonly scope: string;
  /** For the access log. */
  readonly name?: string;
  may(model: string): boolean;
  /** Counts one inference request, or throws a 429. */
  charge(): void;
}

const ANYONE: Caller = { scope: '', may: () => true, charge: () => undefined };
/** A caller of an open route who has shown no valid key. */
export const STRANGER: Caller = { scope: '', may: () => false, charge: () => undefined };

/** Tells callers apart by their API keys. With no keys configured, everyone may do everything. */
export class Access {
  /** By the hash of the key, so that a lookup's timing says nothing about the keys. */
  readonly #callers: ReadonlyMap<string, Caller> | undefined;

  constructor(keys: readonly KeySettings[] | undefined, clock: Clock) {
    this.#callers = keys && new Map(keys.map((key, at) => [hashOf(key.key), callerOf(key, at, clock)]));
  }

  identify(header: HeaderLookup): Caller | undefined {
    if (!this.#callers) return ANYONE;
    // The AWS SDKs always sign their requests, so for them the key is the access key id.
    const fromAuthorization = /^(?:Bearer +(.+)|AWS4-HMAC-SHA256 Credential=([^/]+)\/.*)$/i.exec(
      header('authorization') ?? '',
    );
    for (const key of [header('x-api-key'), fromAuthorization?.[1] ?? fromAuthorization?.[2]]) {
      const caller = key === undefined ? undefined : this.#callers.get(hashOf(key));
      if (caller) return caller;
    }
    return undefined;
  }
}

function hashOf(key: string): string {
  return createHash('sha256').update(key.trim()).digest('base64');
}

function callerOf({ key, name, models, rateLimit }: KeySettings, index: number, clock: Clock): Caller {
  return {
    scope: hashOf(key),
    name: name ?? `key ${index}`,
    may: (model) => models?.includes(model) ?? true,
    charge: rateLimit ? tokenBucket(rateLimit.perSecond, rateLimit.burst, clock) : ANYONE.charge,
  };
}

function tokenBucket(perSecond: number, burst: number | undefined, clock: Clock): () => void {
  const capacity = burst ?? Math.max(1, perSecond);
  let tokens = capacity;
  let filledAt = clock.now();
  return () => {
    const now = clock.now();
    tokens = Math.min(capacity, tokens + ((now - filledAt) / 1000) * perSecond);
    filledAt = now;
    if (tokens < 1) {
      const retryAfterSeconds = Math.ceil((1 - tokens) / perSecond);
      throw new GatewayError('rate_limited', `this key may make ${perSecond} requests per second`, {
        retryAfterSeconds,
      });
    }
    tokens--;
  };
}
