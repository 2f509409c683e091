import type { z } from 'zod';
import type { Ask } from './grpc.js';

// How `init` tells what is behind a URL or in a file.

/** What a server turned out to be. */
export interface Finding {
  /** What it calls itself, such as `triton 2.51.0`. */
  readonly product: string;
  /** For the backend in the config. The default is the product's first word. */
  readonly backendName?: string;
  /** Its models. `one` is a server of a single, nameless model; `unlisted` has names but does not tell them. */
  readonly models: readonly string[] | 'one' | 'unlisted';
  /** The name that a server of one model has for it. */
  readonly modelName?: string;
  /** The server has other models too, which need a backend of another type. */
  readonly isPartial?: boolean;
  /** The backend's own keys. */
  readonly settings?: Readonly<Record<string, string | boolean>>;
  /** Comments for its part of the config. */
  readonly notes?: readonly string[];
}

export interface Answer {
  readonly status: number;
  readonly text: string;
  /** The body, if it is JSON of this shape. */
  as<Schema extends z.ZodType>(schema: Schema): z.output<Schema> | undefined;
}

/** Asks one HTTP server about itself, each question once. */
export interface Probe {
  get(path: string): Promise<Answer>;
  post(path: string, type: string, body: string): Promise<Answer>;
}

/** What the URL that was given says beyond the server's address. */
export interface Hints {
  readonly url: string;
  readonly model?: string;
  /** The part of the path that was one of the `routes`; else empty. */
  readonly route: string;
}

export interface HttpRecognition {
  /** Lowest first. Many servers imitate a route or two of another, so the most telling answers are asked for first. */
  readonly turn: number;
  /** The ends of URLs that people copy from a working client. A first group is the model's name. */
  readonly routes: readonly RegExp[];
  recognise(probe: Probe, hints: Hints): Promise<Finding | undefined>;
}

export interface GrpcRecognition {
  readonly turn: number;
  recognise(ask: Ask): Promise<Finding | undefined>;
}

export interface FileRecognition {
  /** Such as `.onnx`. Such a file becomes the backend's `path`. */
  readonly extension: string;
}
