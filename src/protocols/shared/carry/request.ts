import { createHash } from 'node:crypto';
import { dig } from '../../../codecs/json/fields.js';
import { parseJson } from '../../../codecs/json/read.js';
import { jsonText } from '../../../codecs/json/write.js';
import { attempt } from '../../../core/errors.js';
import type { Carriage } from '../../../core/inference.js';
import type { Json } from '../../../core/json.js';
import { isList } from '../../../core/json.js';
import type { HttpRequest } from '../../../core/message.js';
import { commonRows } from '../../../core/rows.js';
import type { Tensor } from '../../../core/tensor.js';
import type { Backend } from '../../http.js';
import { queryInputOf } from '../handlers/conventions.js';
import type { Keys } from './envelope.js';
import { isWithin, listsIn, putTogether, takeApart } from './envelope.js';
import { Kinds, kindOfText } from './kinds.js';
import { cellsOf, joinLines, lineRows, linesOf } from './lines.js';
import type { ReplyLayout } from './reply.js';
import { replyCarriage } from './reply.js';

const PLAIN_REPLY = replyCarriage();

/** The headers that a merged call keeps, since they shape its answer. */
const KEPT_HEADERS = ['content-type', 'accept', 'x-amzn-sagemaker-custom-attributes'];

/** A larger body gains nothing from company, and is spared being parsed. */
const LARGEST_CARRIED = 2 ** 20;

export function isWorthCarrying({ body, query }: HttpRequest): boolean {
  return body.length <= LARGEST_CARRIED && queryInputOf(query) === undefined;
}

/** A body that is JSON, and that every reader takes for the same. */
export function plainJson(message: HttpRequest): Json | undefined {
  return isWorthCarrying(message) && message.body[0] !== 0xef ? attempt(() => parseJson(message.body)) : undefined;
}

export interface JsonLayout {
  /** Where the body has lists with an entry per row. */
  readonly lists: readonly Keys[];
  /** Where it has lists that hold for all rows. */
  readonly fixed?: readonly Keys[];
  /** Notes what the server infers from one of them. By default that is what NumPy would. */
  readonly survey?: (kinds: Kinds, rows: Json, keys: Keys) => void;
  readonly reply?: ReplyLayout;
}

export function carryJson(message: HttpRequest, json: Json, layout: JsonLayout): Carriage | 'whole' {
  const { lists, fixed = [], survey, reply } = layout;
  if (lists.length === 0 || !lists.every((keys) => isList(dig(json, ...keys)))) return 'whole';
  const { rows, envelope } = takeApart(json, lists);
  // Another list may hold something for each row, which merging would leave behind.
  const known = [...lists, ...fixed, ['params'], ['parameters']];
  if (!commonRows(rows) || !listsIn(envelope).every((keys) => isWithin(keys, known))) return 'whole';
  const kinds = new Kinds();
  for (const keys of lists) {
    if (survey) survey(kinds, dig(json, ...keys)!, keys);
    else kinds.addRows(JSON.stringify(keys), dig(json, ...keys)!, true);
  }
  const { read, answer } = reply ? replyCarriage(reply) : PLAIN_REPLY;
  return carriage(message, rows, jsonText(envelope) + kinds, (others) => putTogether(envelope, others), {
    read,
    answer,
  });
}

/** `header` says whether the server takes the first line for one. */
export function carryCsv(message: HttpRequest, header: boolean | ((cells: string[]) => boolean)): Carriage | 'whole' {
  const { lines, breaks } = (isWorthCarrying(message) && linesOf(message.body)) || {};
  const table = lines?.map(cellsOf);
  const width = table?.[0]?.length;
  if (!lines || !breaks || !table?.every((cells) => cells !== undefined && cells.length === width)) return 'whole';
  const head = lines.slice(0, Number(typeof header === 'function' ? header(table[0]!) : header));
  if (head.length === lines.length) return 'whole';
  const kinds = new Kinds();
  for (const cells of table.slice(head.length)) {
    for (const [at, cell] of cells!.entries()) {
      // A reader that knows no quotes sees more cells.
      if (cell.startsWith('"')) kinds.add(`${at}`, `quoted, with ${cell.split(',').length}`);
      kinds.add(`${at}`, kindOfText(cell.replace(/^"|"$/g, '')));
    }
  }
  const rows = [lineRows(lines.slice(head.length))];
  return carriage(message, rows, JSON.stringify([head, breaks]) + kinds, ([others]) =>
    joinLines(head, others!, breaks),
  );
}

export function carryJsonLines(message: HttpRequest): Carriage | 'whole' {
  const { lines, breaks } = (isWorthCarrying(message) && linesOf(message.body)) || {};
  const values = attempt(() => lines?.map((line) => parseJson(Buffer.from(line))));
  if (!lines || !breaks || !values) return 'whole';
  const kinds = new Kinds();
  kinds.addRows('', values, true);
  return carriage(message, [lineRows(lines)], JSON.stringify(breaks) + kinds, ([others]) =>
    joinLines([], others!, breaks),
  );
}

function carriage(
  message: HttpRequest,
  rows: readonly Tensor[],
  likeness: string,
  bodyOf: (rows: readonly Tensor[]) => Buffer,
  { read, answer } = PLAIN_REPLY,
): Carriage {
  const kept = KEPT_HEADERS.map((name) => message.headers[name]);
  return {
    rows,
    likeness: JSON.stringify(kept) + likeness,
    write: (others) => ({
      headers: Object.fromEntries(KEPT_HEADERS.map((name, at) => [name, kept[at]])),
      body: bodyOf(others),
    }),
    read,
    answer,
  };
}

/** Completes a backend that can `carry`. A bound request is written as it would go alone, and that body is surveyed. */
export function carrying(backend: Backend & Required<Pick<Backend, 'carry'>>): Backend {
  return {
    ...backend,
    readRelayed: backend.decode,
    likenessOf(request) {
      // Of an array of numbers, the datatype says all.
      if (!request.table && request.inputs.every(({ datatype }) => datatype !== 'BYTES')) return undefined;
      return attempt(() => {
        const message = { method: 'POST', path: backend.path(request), ...backend.encode(request) };
        const carried = backend.carry(message, request.signature);
        return carried === 'whole' ? createHash('sha256').update(message.body).digest('base64') : carried?.likeness;
      });
    },
  };
}
