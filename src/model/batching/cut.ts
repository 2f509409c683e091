import { mapLimited } from '../../core/concurrency.js';
import type { InferRequest, InferResponse } from '../../core/inference.js';
import type { Traits } from '../../core/replica.js';
import type { BoundLayer } from '../../core/service.js';
import { needing } from '../../core/service.js';
import type { Signature } from '../../core/signature.js';
import { type Tensor, totalSize } from '../../core/tensor.js';
import { notesOf, outlineOf, rowFlaw, vouchesForRows } from './evidence.js';
import { rowsOf } from './key.js';
import { joinResponses, sliceRequest } from './merge.js';

/** How many pieces of one request are under way at once. */
const FAN_OUT = 8;

export interface CallLimits {
  readonly maxRows: number;
  readonly maxBytes: number;
}

export const NO_LIMITS: CallLimits = { maxRows: Infinity, maxBytes: Infinity };

/** The most rows like this request's that one call may have. */
export function rowLimit(request: InferRequest, rows: number, { maxRows, maxBytes }: CallLimits): number {
  const fitting = Math.floor((maxBytes * rows) / Math.max(1, totalSize(request.inputs)));
  return Math.max(1, Math.min(maxRows, request.maxRows ?? Infinity, fitting));
}

/** Cuts up a request that is above the config's or the backend's limit, and rejoins the answers. */
export function cut(limits: CallLimits, traits: Pick<Traits, 'likenessOf'> = {}): BoundLayer {
  // The backend's own limit is no reason to parse: a relayed body that it refuses is bound, and then cut.
  return needing(limits === NO_LIMITS ? 'nothing' : 'rows', (next) => (request, context) => {
    if (limits === NO_LIMITS && request.maxRows === undefined) return next(request, context);
    const rows = rowsOf(request) ?? 0;
    const limit = rows > 1 ? rowLimit(request, rows, limits) : Infinity;
    if (rows <= limit) return next(request, context);

    const { signature } = request;
    const pieces = piecesOf(rows, limit, signature);
    const requests = typedAlike(
      request,
      pieces.map(([start, end]) => sliceRequest(request, start, end)),
      traits,
    );
    if (!requests) return next(request, context);
    return mapLimited(requests, FAN_OUT, (piece) => next(piece, context)).then((parts) => {
      const joinable = parts.every(
        (part, at) =>
          !rowFlaw(part, signature, pieces[at]![1] - pieces[at]![0]) &&
          fingerprint(part, signature) === fingerprint(parts[0]!, signature),
      );
      // The model's answer is about the request as a whole, so that is how it has to be asked.
      return joinable ? joinResponses(parts, signature) : next(request, context);
    });
  });
}

/** The pieces, unless a server that types each column by its contents would take them for other than the whole. */
function typedAlike(
  whole: InferRequest,
  pieces: InferRequest[],
  { likenessOf }: Pick<Traits, 'likenessOf'>,
): InferRequest[] | undefined {
  const { carriage } = whole;
  if (carriage) return pieces.every(({ inputs }) => carriage.isAlike(inputs)) ? pieces : undefined;
  if (whole.likeness === undefined || !likenessOf) return pieces;
  const likeness = likenessOf(pieces[0]!);
  return pieces.every((piece) => likenessOf(piece) === likeness)
    ? pieces.map((piece) => ({ ...piece, likeness }))
    : undefined;
}

/** Unless the rows are vouched for, the pieces differ in size, or an output of constant length could pass for rows. */
function piecesOf(rows: number, limit: number, signature: Signature): [number, number][] {
  const uneven = rows % limit === 0 && limit > 1 && !vouchesForRows(signature);
  const pieces: [number, number][] = [];
  for (let start = 0, end = uneven ? limit - 1 : limit; start < rows; start = end, end += limit) {
    pieces.push([start, Math.min(end, rows)]);
  }
  return pieces;
}

function fingerprint(response: InferResponse, signature: Signature): string {
  const typeOf = ({ name, datatype, mediaType }: Tensor) => `${name} ${datatype} ${mediaType}`;
  return `${outlineOf(response, signature)} ${response.outputs.map(typeOf).sort()} ${notesOf(response)}`;
}
