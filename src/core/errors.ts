import type { HttpReply } from './message.js';

const STATUS = {
  bad_request: 400,
  unauthenticated: 401,
  forbidden: 403,
  not_found: 404,
  method_not_allowed: 405,
  too_slow: 408,
  too_large: 413,
  unsupported_media: 415,
  rate_limited: 429,
  cancelled: 499,
  internal: 500,
  not_implemented: 501,
  /** The backend answered, with an error that it did not put down to the input. */
  model_failed: 502,
  /** The backend answered nonsense. */
  bad_reply: 502,
  /** The connection failed before a whole answer came. */
  unreachable: 502,
  unavailable: 503,
  deadline: 504,
} as const;

export type ErrorCode = keyof typeof STATUS;

export interface ErrorDetails {
  /** Who raised it. Text from upstream may quote a payload, so it is never logged. */
  readonly origin?: 'client' | 'upstream' | 'gateway';
  /** Whether another replica might succeed. */
  readonly retryable?: boolean;
  /** It says only that the gateway cannot read this body, so a backend's own refusal is the better one. */
  readonly relayable?: boolean;
  /** It stands even for a backend of the caller's own protocol, which might take the request and do harm. */
  readonly final?: boolean;
  /** The work was stopped, as for lack of memory. That says nothing about the input, so no other reading is tried. */
  readonly interrupted?: boolean;
  /** The backend's own answer to a relayed call, which the caller gets as it is. */
  readonly reply?: HttpReply;
  readonly retryAfterSeconds?: number;
  readonly cause?: unknown;
}

/** The one error type. Layers decide on its fields, never on its text; frontends render it in their own shape. */
export class GatewayError extends Error {
  override readonly name = 'GatewayError';
  readonly code: ErrorCode;
  readonly origin: NonNullable<ErrorDetails['origin']>;
  readonly retryable: boolean;
  readonly relayable: boolean;
  readonly final: boolean;
  readonly interrupted: boolean;
  readonly reply: HttpReply | undefined;
  readonly retryAfterSeconds: number | undefined;

  constructor(code: ErrorCode, message: string, details: ErrorDetails = {}) {
    super(message, { cause: details.cause });
    this.code = code;
    this.origin = details.origin ?? (STATUS[code] < 500 ? 'client' : 'gateway');
    this.retryable = details.retryable ?? false;
    this.relayable = details.relayable ?? false;
    this.final = details.final ?? false;
    this.interrupted = details.interrupted ?? false;
    this.reply = details.reply;
    this.retryAfterSeconds =
      details.retryAfterSeconds ?? (STATUS[code] === 503 || STATUS[code] === 429 ? 1 : undefined);
  }

  get status(): number {
    return STATUS[this.code];
  }

  /** The same failure under another text or with more details. */
  with(message: string, details: ErrorDetails = {}): GatewayError {
    const { origin, retryable, final, interrupted, retryAfterSeconds } = this;
    return new GatewayError(this.code, message, {
      origin,
      retryable,
      final,
      interrupted,
      retryAfterSeconds,
      ...details,
    });
  }
}

/** The `cause` of a 404 for a model's name. */
export const UNKNOWN_MODEL = 'unknown model';

export function badRequest(message: string): GatewayError {
  return new GatewayError('bad_request', message);
}

/** A body that may be valid in its protocol but cannot be read as tensors. */
export function unreadable(message: string, code: ErrorCode = 'bad_request'): GatewayError {
  return new GatewayError(code, message, { relayable: true });
}

export function badReply(message: string): GatewayError {
  return new GatewayError('bad_reply', `the backend's reply is invalid: ${message}`, { origin: 'upstream' });
}

/** Runs a reader over a backend's reply, so that what would be a caller's 400 becomes the backend's 502. */
export function readingReply<T>(read: () => T): T {
  try {
    return read();
  } catch (error) {
    throw isVerdict(error) && error.origin === 'client' ? badReply(error.message) : error;
  }
}

/** The result of `read`, or undefined where it refuses its input. Bugs still throw. */
export function attempt<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (isVerdict(error)) return undefined;
    throw error;
  }
}

/** Whether an error is a judgement that some code reached, and neither a bug nor an interruption. */
export function isVerdict(error: unknown): error is GatewayError {
  return error instanceof GatewayError && !error.interrupted;
}

export function toGatewayError(error: unknown): GatewayError {
  return error instanceof GatewayError ? error : new GatewayError('internal', 'internal error', { cause: error });
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** A caller's text as it appears in an error message: quoted, escaped and of bounded length. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 80 ? `${text.slice(0, 80)}…` : text);
}

export function quoteAll(texts: readonly string[]): string {
  const shown = texts.slice(0, 30).map(quote).join(', ');
  return texts.length > 30 ? `${shown} and ${texts.length - 30} more` : shown;
}

/** Whether a failure may be down to what was sent, as opposed to a backend that is not there. */
export function isRefusal(error: unknown): error is GatewayError {
  const absent = ['unreachable', 'unavailable', 'deadline', 'cancelled', 'not_found', 'unauthenticated', 'forbidden'];
  return isVerdict(error) && !absent.includes(error.code);
}

export function ignoreRefusal(error: unknown): undefined {
  if (!isRefusal(error)) throw error;
  return undefined;
}
