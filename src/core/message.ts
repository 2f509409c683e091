/** Header names are in lower case. */
export type HttpHeaders = Readonly<Record<string, string | undefined>>;

export interface HttpMessage {
  readonly headers: HttpHeaders;
  /** Whole, and already inflated. */
  readonly body: Buffer;
}

export interface HttpRequest extends HttpMessage {
  readonly method: string;
  readonly path: string;
  /** The text after `?`, still encoded. */
  readonly query?: string;
}

export interface HttpReply extends HttpMessage {
  readonly status: number;
}

export const NO_BODY: Buffer = Buffer.alloc(0);

/** A Content-Type without its parameters, in lower case; empty where there is none. */
export function mediaTypeOf(contentType: string | undefined): string {
  return (contentType ?? '').split(';', 1)[0]!.trim().toLowerCase();
}
