import { parseJson } from '../../codecs/json/read.js';
import type { Writable } from '../../codecs/json/write.js';
import type { Operation } from '../../core/inference.js';
import { NO_SIGNATURE } from '../../core/signature.js';
import { VERSION } from '../../core/version.js';
import type { Dialect } from '../../protocols/derived.js';
import { dialectsFor } from '../../protocols/derived.js';
import { ANYTHING, anyOf, objectOf, type Schema } from '../../protocols/shared/examples/schemas.js';
import type { Profile } from '../examples/profile.js';
import { type ExampleRequest, exampleRequests, isPassedThrough, layoutsOf, pathOf } from '../examples/requests.js';
import { takesJson, uploadTypes } from '../examples/row.js';

export interface DocumentOptions {
  /** The gateway's root, relative to the document, so that it holds behind any proxy. */
  readonly root: string;
  readonly keyed: boolean;
}

type PathEntry = readonly [path: string, item: Writable];

const FAILURE = { $ref: '#/components/responses/Failure' };

const COMPONENTS = {
  responses: {
    Failure: {
      description:
        "An error in the protocol's own shape: 400 bad input, 401 or 403 API key, 404 no such model, 413 too large, " +
        '415 media type, 429 rate limit, 501 not possible on this backend, 502 backend failed, 503 overloaded or ' +
        'down, 504 deadline.',
      content: { 'application/json': { schema: { type: 'object' } } },
    },
  },
};

const SECURITY_SCHEMES = {
  bearer: { type: 'http', scheme: 'bearer' },
  apiKey: { type: 'apiKey', in: 'header', name: 'x-api-key' },
};

const HEALTH: readonly PathEntry[] = [
  probe('live', 'The gateway is running'),
  probe('ready', 'The gateway is taking requests'),
];

/** An OpenAPI 3.1 document of these models. */
export async function openApiDocument(profiles: readonly Profile[], options: DocumentOptions): Promise<Writable> {
  const paths = await Promise.all(profiles.map(modelPaths));
  return {
    openapi: '3.1.0',
    info: {
      title: 'tensorgate',
      version: VERSION,
      description: 'Every model answers in every protocol below. Use the one that your client already speaks.',
    },
    servers: [{ url: options.root }],
    security: options.keyed ? Object.keys(SECURITY_SCHEMES).map((scheme) => ({ [scheme]: [] })) : undefined,
    tags: profiles.map(({ name, settings }) => ({ name, description: settings.description })),
    paths: new Map([...paths.flat(), ...HEALTH]),
    components: { ...COMPONENTS, securitySchemes: options.keyed ? SECURITY_SCHEMES : undefined },
  };
}

async function modelPaths(profile: Profile): Promise<PathEntry[]> {
  const examples = await exampleRequests(profile);
  const calls = dialectsFor(profile.signature).flatMap((protocol) => {
    const example = examples.find((request) => request.protocol === protocol);
    // Only a model's handler knows whether it can explain or is a workflow, so those get no example.
    const others = profile.traits.operations.flatMap((operation) => {
      const path = protocol.example.otherPaths?.[operation];
      return path ? [call(profile, { ...protocol, example: { ...protocol.example, path } }, operation)] : [];
    });
    return [call(profile, protocol, 'predict', example), ...others];
  });
  return [
    ...calls,
    lookup(profile, 'metadata', '', 'Inputs and outputs'),
    lookup(profile, 'ready', '/ready', 'Whether its backend is ready'),
  ];
}

function call(profile: Profile, protocol: Dialect, operation: Operation, example?: ExampleRequest): PathEntry {
  const reply = protocol.example.reply(profile.signature?.outputs ?? [], profile.settings.topK !== undefined);
  const post = {
    operationId: operationId(profile, `${protocol.name}-${operation}`),
    tags: [profile.name],
    summary: `${protocol.title}: ${operation}`,
    description: caveat(profile),
    requestBody: { required: true, content: requestContent(profile, protocol, example) },
    responses: responses(operation === 'predict' ? reply : ANYTHING),
  };
  // Where the body names the model, the path at the root is the same for all.

  const own = protocol.http.namesModelInBody
    ? { ...protocol, example: { ...protocol.example, rivals: undefined } }
    : protocol;
  return [pathOf(own, profile), { post }];
}

function caveat({ signature, settings }: Profile): string | undefined {
  if (!signature) return "The model's backend did not answer, so its inputs are not known for now.";
  if (signature.inputs.length > 0 || settings.example !== undefined || settings.accepts) return undefined;
  return "The model's backend has no metadata. Set `inputs`, or `accepts` and `example`, in the gateway's config.";
}

function requestContent(profile: Profile, protocol: Dialect, example: ExampleRequest | undefined): Writable {
  const content = new Map<string, Schema>();
  if (takesJson(profile) || !protocol.example.uploads) {
    content.set('application/json', { schema: jsonSchema(profile, protocol) });
  }
  const uploads = protocol.example.uploads ? uploadTypes(profile) : [];
  for (const type of uploads) content.set(type, { schema: isForm(type) ? { type: 'object' } : fileOf(type) });
  const files = uploads.filter((type) => !isForm(type));
  if (files.length > 0) {
    const encoding = { data: { contentType: files.join(', ') } };
    content.set('multipart/form-data', { schema: objectOf({ data: fileOf(files[0]!) }), encoding });
  }
  if (example) {
    const { contentType, body } = example;
    const value = contentType.includes('json') ? parseJson(Buffer.from(body)) : body;
    content.set(contentType, { schema: ANYTHING, ...content.get(contentType), example: value });
  }
  return content;
}

function jsonSchema(profile: Profile, protocol: Dialect): Schema {
  if (isPassedThrough(profile, protocol)) return { description: "Whatever the model's handler takes." };
  const signature = profile.signature ?? NO_SIGNATURE;
  const schemas = layoutsOf(profile, protocol)
    .map((layout) => layout.schema(signature))
    .filter((schema) => schema !== undefined);
  return schemas.length > 0 ? anyOf(schemas) : ANYTHING;
}

function isForm(type: string): boolean {
  return type === 'multipart/form-data' || type === 'application/x-www-form-urlencoded';
}

/** `format: binary` is what makes documentation tools offer a file picker. */
function fileOf(type: string): Schema {
  return { type: 'string', contentMediaType: type, format: type.startsWith('text/') ? undefined : 'binary' };
}

function lookup(profile: Profile, what: string, tail: string, summary: string): PathEntry {
  const get = {
    operationId: operationId(profile, what),
    tags: [profile.name],
    summary,
    responses: responses({ type: 'object' }),
  };
  return [`/v2/models/${encodeURIComponent(profile.name)}${tail}`, { get }];
}

function probe(state: string, summary: string): PathEntry {
  const get = { operationId: state, summary, security: [], responses: responses({ type: 'object' }) };
  return [`/v2/health/${state}`, { get }];
}

function responses(schema: Schema): Writable {
  return { 200: { description: 'The answer.', content: { 'application/json': { schema } } }, default: FAILURE };
}

function operationId({ name }: Profile, what: string): string {
  return `${what}_${encodeURIComponent(name)}`;
}
