import type { EventEmitter } from 'node:events';
import { ConfigError, type Problem } from '../../config/problems.js';
import type { Settings } from '../../config/schema.js';
import { messageOf } from '../../core/errors.js';
import { type Calls, Channel, type Message } from '../channel.js';
import type { Addresses } from '../gateway.js';
import type { Snapshot } from './totals.js';

/** What the primary can ask of a worker. */
export type WorkerCalls = {
  start(settings: Settings): Promise<Addresses>;
  announce(): Promise<void>;
  reload(settings: Settings): Promise<boolean>;
  snapshot(): Promise<Snapshot>;
};

/** What a worker can ask of the primary. */
export type PrimaryCalls = {
  /** Its first words. A message sent to it any earlier would find no listener. */
  hello(): Promise<void>;
  scrape(withTimings: boolean): Promise<string>;
};

type Failure = { readonly message: string; readonly problems?: readonly Problem[] };

interface Peer extends EventEmitter {
  send(message: Message, callback: (error: Error | null) => void): unknown;
}

/** A channel between the primary and a worker. */
export function channelTo<Theirs extends Calls, Ours extends Calls>(peer: Peer, ours: Ours): Channel<Theirs, Ours> {
  const abandon = () => channel.close(new Error('a worker process ended before it answered'));
  const channel: Channel<Theirs, Ours> = new Channel(
    {
      post: (message) => void peer.send(message, (error) => error && abandon()),
      toFailure: (error): Failure => ({
        message: messageOf(error),
        problems: error instanceof ConfigError ? error.problems : undefined,
      }),
      toError(failure) {
        const { message, problems } = failure as Failure;
        return problems ? new ConfigError(problems) : new Error(message);
      },
    },
    ours,
  );
  peer.on('message', (message: Message) => channel.receive(message)).on('disconnect', abandon);
  return channel;
}
