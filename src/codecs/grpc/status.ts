import { unescape as percentDecoded } from 'node:querystring';
import type { HttpHeaders } from '../../core/message.js';

/** gRPC's status codes, each at the place of its number. */
export const STATUS_NAMES = [
  'OK',
  'CANCELLED',
  'UNKNOWN',
  'INVALID_ARGUMENT',
  'DEADLINE_EXCEEDED',
  'NOT_FOUND',
  'ALREADY_EXISTS',
  'PERMISSION_DENIED',
  'RESOURCE_EXHAUSTED',
  'FAILED_PRECONDITION',
  'ABORTED',
  'OUT_OF_RANGE',
  'UNIMPLEMENTED',
  'INTERNAL',
  'UNAVAILABLE',
  'DATA_LOSS',
  'UNAUTHENTICATED',
] as const;

export type StatusName = (typeof STATUS_NAMES)[number];

export interface GrpcStatus {
  readonly name: StatusName;
  readonly details: string;
}

/** Percent-encoding may triple it, and clients refuse trailers past 8 KiB. */
const MAX_DETAILS_BYTES = 2_000;

export function statusHeaders({ name, details }: GrpcStatus): Record<string, string> {
  const message = encodeURI(Buffer.from(details).toString('utf8', 0, MAX_DETAILS_BYTES));
  return { 'grpc-status': String(STATUS_NAMES.indexOf(name)), 'grpc-message': message };
}

/** Undefined where the headers have none. */
export function statusIn(headers: HttpHeaders): GrpcStatus | undefined {
  const code = headers['grpc-status'];
  if (code === undefined) return undefined;
  return { name: STATUS_NAMES[Number(code)] ?? 'UNKNOWN', details: percentDecoded(headers['grpc-message'] ?? '') };
}
