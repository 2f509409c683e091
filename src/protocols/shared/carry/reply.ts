import type { Carriage } from '../../../core/inference.js';
import type { Json } from '../../../core/json.js';
import type { HttpHeaders } from '../../../core/message.js';
import { jsonOf } from '../http/failure.js';
import type { Keys } from './envelope.js';
import { isWithin, listsIn, putTogether, replaced, takeApart } from './envelope.js';
import type { Lines } from './lines.js';
import { joinLines, lineRows, linesOf } from './lines.js';

export interface ReplyLayout {
  /** Where a JSON reply has lists that are no rows. */
  readonly skip?: readonly Keys[];
  /** Where it has a value that belongs to the call and not to its callers, and what this caller gets there. */
  readonly own?: readonly (readonly [Keys, Json | undefined])[];
  /** The same, among its headers. */
  readonly headers?: HttpHeaders;
}

/**
 * Takes every list in a reply, or every line, for rows; the batcher has yet to prove that they are. The rest of the
 * reply is kept in `extras`, where it must not differ from call to call.
 */
export function replyCarriage({
  skip = [],
  own = [],
  headers: ownHeaders,
}: ReplyLayout = {}): Pick<Carriage, 'read' | 'answer'> {
  return {
    read(reply) {
      const type = reply.headers['content-type'] ?? null;
      const lines = /csv|jsonl|ndjson/i.test(type ?? '') ? linesOf(reply.body) : undefined;
      if (lines) {
        const extras = new Map<string, Json>().set('type', type).set('breaks', lines.breaks);
        return { outputs: [lineRows(lines.lines)], extras };
      }
      const json = jsonOf(reply);
      const lists = listsIn(json).filter((keys) => !isWithin(keys, skip));
      if (lists.length === 0) return { outputs: [], relay: reply };
      const { rows, envelope } = takeApart(json!, lists);
      const common = own.reduce((rest, [keys]) => replaced(rest, keys, undefined), envelope);
      return { outputs: rows, extras: new Map<string, Json>().set('type', type).set('envelope', common) };
    },

    answer({ outputs, extras }) {
      const headers = { 'content-type': (extras!.get('type') as string | null) ?? undefined, ...ownHeaders };
      const breaks = extras!.get('breaks') as Lines['breaks'] | undefined;
      if (breaks) return { status: 200, headers, body: joinLines([], outputs[0]!, breaks) };
      const envelope = own.reduce<Json>((rest, [keys, value]) => replaced(rest, keys, value), extras!.get('envelope')!);
      return { status: 200, headers, body: putTogether(envelope, outputs) };
    },
  };
}
