import { z } from 'zod';
import { count, duration, file, headerValue, port, positiveDuration, size } from '../core/units.js';
import type { DialectName } from '../protocols/derived.js';
import { DIALECTS } from '../protocols/derived.js';
import { backendSchema } from './backend-schema.js';
import { modelSchema } from './model-schema.js';

const server = z.strictObject({
  host: z.string().default('127.0.0.1').describe('The address to listen on. Use 0.0.0.0 for every interface.'),
  port: port.default(8080).describe('The HTTP port. 0 picks a free one.'),
  grpcPort: port.optional().describe('The gRPC port. gRPC is off without it.'),
  workers: count.max(256).default(1).describe('Processes. Each has batches, caches and limits of its own.'),
  maxBodySize: size.prefault('64MiB').describe('The largest request body or gRPC message, after inflation too.'),
  maxMemory: size
    .optional()
    .describe(
      'All that requests may hold at once, per worker. 1GiB, or four times `maxBodySize` or a `maxReplySize` if more.',
    ),
  headersTimeout: positiveDuration.prefault('10s').describe("How long a request's headers may take to arrive."),
  bodyTimeout: positiveDuration
    .prefault('60s')
    .describe('How long a request may take to arrive, or its reply to be read.'),
  keepAliveTimeout: positiveDuration.prefault('620s').describe("Idle limit; longer than the load balancers' own."),
  drainDelay: duration.prefault('0s').describe('After SIGTERM, how long to keep accepting calls while unready.'),
  drainTimeout: positiveDuration.prefault('30s').describe('After that, how long calls in flight may take to finish.'),
  watch: z.boolean().default(true).describe('Reload when the config file, or a file that it names, changes.'),
  tls: z
    .strictObject({
      cert: file.describe('The certificate chain, in PEM.'),
      key: file.describe('Its private key.'),
      clientCa: file.optional().describe('Demand client certificates signed by this authority.'),
    })
    .optional()
    .describe('TLS on every listener.'),
});

const mount = z.strictObject({
  path: z
    .string()
    .regex(/^\/[^?#\s]*$/, 'expected a path that starts with /')
    .transform((path) => path.replace(/\/+$/, ''))
    .prefault('/')
    .describe("The base path. `/` on the main port replaces the root's dialect and default model."),
  port: port.optional().describe("A port of its own, to take over an old server's."),
  protocol: z.enum(DIALECTS.map(({ name }) => name as DialectName)).describe('The protocol that it speaks.'),
  model: z.string().optional().describe('The model for paths that name none.'),
});

const apiKey = z.strictObject({
  key: headerValue.min(1).describe('Sent as a Bearer token or in `x-api-key`.'),
  name: z.string().optional().describe('Identifies the key in the access log.'),
  models: z.array(z.string()).optional().describe('The models that it may use. All, if left out.'),
  rateLimit: z
    .strictObject({
      perSecond: z.number().positive().describe('Sustained inference requests per second.'),
      burst: count.optional().describe("How many may come at once. The default is one second's worth."),
    })
    .optional()
    .describe('Past it, the key gets a 429.'),
});

const modelName = z.string().regex(/^[^/:\p{Cc}]+$/u, 'a model name cannot hold "/", ":" or control characters');

export const configSchema = z.strictObject({
  server: server.prefault({}),
  backends: z.record(z.string(), backendSchema).describe('Where models run, by a name of your choice.'),
  models: z.record(modelName, modelSchema).describe('What callers can use, by the name in their URLs.'),
  mounts: z.array(mount).default([]).describe("Base URLs that each behave as one protocol's server."),
  auth: z
    .strictObject({ keys: z.array(apiKey).min(1).describe('The API keys.') })
    .optional()
    .describe('With this, everything but health probes, `/metrics` and static files needs a key.'),
  log: z
    .strictObject({
      level: z.enum(['debug', 'info', 'warn', 'error', 'silent']).default('info').describe('The least level written.'),
      access: z.boolean().default(false).describe('Write a line for each inference request.'),
    })
    .prefault({}),
  tracing: z
    .strictObject({
      endpoint: z.url().describe('An OTLP/HTTP traces URL, such as http://127.0.0.1:4318/v1/traces.'),
      headers: z.record(z.string(), headerValue).default({}).describe('Sent to the collector.'),
      sample: z.number().min(0).max(1).default(1).describe("The share of new traces kept. A caller's choice holds."),
      serviceName: z.string().default('tensorgate').describe('The `service.name` of the spans.'),
    })
    .optional()
    .describe('OpenTelemetry spans.'),
});

/** A config as it is written: the YAML file's content, or the same as an object. */
export type Config = z.input<typeof configSchema>;
/** A checked config, with defaults filled in, durations in milliseconds, sizes in bytes and absolute paths. */
export type Settings = z.output<typeof configSchema>;
export type ServerSettings = Settings['server'];
export type MountSettings = Settings['mounts'][number];
export type KeySettings = z.output<typeof apiKey>;

/** A config that raises a size limit, and says nothing of memory, gets the room to use it. */
export function maxMemoryOf({ server, backends }: Settings): number {
  const replies = Object.values(backends).map((backend) => ('maxReplySize' in backend ? backend.maxReplySize : 0));
  return server.maxMemory ?? Math.max(2 ** 30, 4 * Math.max(server.maxBodySize, ...replies));
}
