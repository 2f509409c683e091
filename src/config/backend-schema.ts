import { z } from 'zod';
import { count, file, headerName, headerValue, positiveDuration, size } from '../core/units.js';
import type { RegisteredBackend } from '../protocols/derived.js';
import { BACKEND_TYPES } from '../protocols/derived.js';
import type { BackendType, LocalType } from '../protocols/descriptor.js';

const url = z.string().refine((text) => {
  const parsed = URL.parse(text);
  return parsed !== null && /^(http|grpc)s?:$/.test(parsed.protocol) && parsed.host !== '' && parsed.username === '';
}, 'expected a URL such as http://127.0.0.1:8000, with any credentials under `headers`');

const remote = {
  url: z
    .union([url.transform((one) => [one]), z.array(url).min(1)])
    .describe('One URL, or a list of replicas. A path is kept as a prefix. `https` or `grpcs` turns on TLS.'),
  dns: z.boolean().default(true).describe("Treat each address of a URL's host name as a replica (a headless service)."),
  headers: z.record(headerName, headerValue).default({}).describe('Sent with every request, such as a secret.'),
  forwardHeaders: z.array(headerName).default([]).describe("The callers' headers that reach this backend."),
  replyHeaders: z.array(headerName).default([]).describe('More of its reply headers to pass on to callers.'),
  tls: z
    .strictObject({
      ca: file.optional().describe("The authority that signed the backend's certificate."),
      cert: file.optional().describe('A client certificate.'),
      key: file.optional().describe("The client certificate's key."),
      serverName: z.string().optional().describe("The name to expect in the backend's certificate."),
    })
    .optional()
    .describe('For an `https` or `grpcs` URL.'),
  maxConnections: count.default(256).describe('Per replica and model.'),
  maxReplySize: size.prefault('256MiB').describe('A larger reply is a 502.'),
  healthInterval: positiveDuration.prefault('5s').describe('How often replicas are checked and names resolved.'),
};

const local = {
  isolation: z
    .enum(['thread', 'process'])
    .default('thread')
    .describe('With `process`, a run that crashes or outlasts `timeout` costs only itself, for a copy of its tensors.'),
  instances: count.max(256).default(1).describe('Copies of the model that run side by side.'),
};

type SchemaOf<Type> = Type extends BackendType
  ? z.ZodObject<
      { type: z.ZodLiteral<Type['type']> } & (Type extends LocalType ? typeof local : typeof remote) & Type['keys'],
      z.core.$strict
    >
  : never;
type Schemas = SchemaOf<RegisteredBackend>;

/** Types with the same keys share a branch, which keeps the JSON Schema and the reference page short. */
function branches(): z.ZodObject[] {
  const groups: { types: string[]; keys: z.ZodRawShape }[] = [];
  for (const { type, transport, keys: own } of BACKEND_TYPES) {
    const keys: z.ZodRawShape = transport === 'local' ? { ...own, ...local } : { ...remote, ...own };
    const within = (a: z.ZodRawShape, b: z.ZodRawShape) => Object.keys(a).every((key) => a[key] === b[key]);
    const alike = groups.find((group) => within(group.keys, keys) && within(keys, group.keys));
    if (alike) alike.types.push(type);
    else groups.push({ types: [type], keys });
  }
  return groups.map(({ types, keys }) => z.strictObject({ type: z.enum(types), ...keys }));
}

export const backendSchema = z.discriminatedUnion('type', branches() as [z.ZodObject]) as unknown as z.ZodType<
  z.output<Schemas>,
  z.input<Schemas>
>;

export type BackendSettings = z.output<typeof backendSchema>;
export type RemoteSettings = Extract<BackendSettings, { url: unknown }>;
export type LocalSettings = Extract<BackendSettings, { isolation: unknown }>;
