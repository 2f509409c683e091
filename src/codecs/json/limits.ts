import { GatewayError } from '../../core/errors.js';

export const MAX_DEPTH = 64;

/** A column is a whole tensor, which costs about a kilobyte even with one row. */
export const MAX_COLUMNS = 100_000;

export function tooMany(subject: string, limit: number, things: string): GatewayError {
  return new GatewayError('too_large', `${subject} has more than ${limit} ${things}; send fewer at a time`);
}
