import { flat } from '../../codecs/json/from-tensor.js';
import { jsonText } from '../../codecs/json/write.js';
import { badRequest, GatewayError } from '../../core/errors.js';
import type { InferRequest, Payload } from '../../core/inference.js';
import { isObject, type Json } from '../../core/json.js';
import type { HttpMessage } from '../../core/message.js';
import type { Traits } from '../../core/replica.js';
import { NO_SIGNATURE } from '../../core/signature.js';
import { Binder } from '../../model/binding/binder.js';
import type { Dialect } from '../../protocols/derived.js';
import { dialectsFor } from '../../protocols/derived.js';
import type { Backend } from '../../protocols/http.js';
import type { Layout } from '../../protocols/shared/examples/layouts.js';
import { INPUTS, INSTANCES } from '../../protocols/shared/examples/layouts.js';
import { readUpload } from '../../protocols/shared/handlers/uploads.js';
import { readItem } from '../../protocols/shared/json/instances.js';
import type { Profile } from './profile.js';
import { exampleRow, takesJson, uploadTypes } from './row.js';

export interface Body {
  readonly contentType: string;
  readonly body: string;
}

export interface ExampleRequest extends Body {
  readonly protocol: Dialect;
  readonly path: string;
}

const JSON_TYPE = 'application/json';
const FORM_TYPE = 'application/x-www-form-urlencoded';

/** The model's example, in each protocol that can carry it. */
export async function exampleRequests(profile: Profile): Promise<ExampleRequest[]> {
  const row = exampleRow(profile);
  if (row === undefined || !profile.signature) return [];
  const requests = await Promise.all(
    dialectsFor(profile.signature).map((protocol) => unlessRefused(requestFor(profile, protocol, row))),
  );
  return requests.filter((request) => request !== undefined);
}

/**
 * A request that gives the model this row, or a 400 that says why there is none. The model is not called: each body
 * is read and bound as a real one would be, and the first that would hand the backend the very same input is taken.
 */
export async function requestFor(
  profile: Profile,
  protocol: Dialect,
  row: Json,
  outputs?: readonly string[],
): Promise<ExampleRequest> {
  const upload = takesJson(profile) ? undefined : asUpload(profile, row);
  const payload = upload ? await readUpload(messageOf(upload)) : readItem(row);
  const bound = await bind(profile, 'json', payload);
  // With no signature, a name that the row has may be one that the model looks for.
  const named = bound.signature.inputs.length === 0 && payload.named;
  const meant = { ...bound, named, outputs: outputs?.map((name) => ({ name })) };
  const wanted = fingerprint(bound, named, profile.traits);

  for (const body of upload ? [upload] : bodiesFor(profile, protocol, row, meant)) {
    const arrived = await unlessRefused(rehearse(profile, protocol, body));
    if (arrived && fingerprint(arrived, arrived.named, profile.traits) === wanted) {
      return { protocol, path: pathOf(protocol, profile), ...body };
    }
  }
  throw badRequest(`${protocol.title} cannot carry this input to the model unchanged; pick another protocol`);
}

/** The protocol's own path where that is sure to mean this protocol, else the same under the model's mount. */
export function pathOf({ name, example }: Dialect, model: Pick<Profile, 'name' | 'preferred'>): string {
  const segment = encodeURIComponent(model.name);
  const isOwn = example.rivals?.every((rival) => !model.preferred.includes(rival));
  return (isOwn ? '' : `/${name}/${segment}`) + example.path(segment);
}

/** The protocol's layouts, without rows where the answer may have none. */
export function layoutsOf({ signature }: Profile, { example: { layouts } }: Dialect): readonly Layout[] {
  const rowless = signature?.outputs.some(({ shape, shared }) => shared || (shape && Math.abs(shape[0] ?? 0) !== 1));
  return rowless && layouts.includes(INPUTS) ? layouts.filter((layout) => layout !== INSTANCES) : layouts;
}

/** Whether the model sees the caller's own layout, so that only its handler knows which ones are right. */
export function isPassedThrough({ signature, traits }: Profile, protocol: Dialect): boolean {
  return traits.protocol === protocol.name && !protocol.traits?.needsTensors && !signature?.inputs.length;
}

function* bodiesFor(profile: Profile, protocol: Dialect, row: Json, meant: InferRequest): Generator<Body> {
  const { traits } = profile;
  if (isPassedThrough(profile, protocol) && isHttp(traits)) {
    const { headers, body } = traits.encode({ ...meant, outputs: undefined });
    const contentType = headers['content-type'] ?? JSON_TYPE;
    if (/json|^text\//.test(contentType)) yield { contentType, body: body.toString() };
  }
  for (const layout of layoutsOf(profile, protocol)) {
    const body = layout.write(row, meant);
    if (body !== undefined) yield { contentType: JSON_TYPE, body: jsonText(body) };
  }
}

/** A row for a model that takes no JSON: a string as text, or an object as a form. */
function asUpload(profile: Profile, row: Json): Body {
  const types = uploadTypes(profile);
  const text = types.find((type) => type.startsWith('text/'))?.replace('*', 'plain');
  if (text && typeof row === 'string') return { contentType: text, body: row };
  if (!types.includes(FORM_TYPE) || !isObject(row)) throw badRequest(`the model takes only ${types.join(', ')}`);
  const fields = new URLSearchParams();
  for (const [name, value] of row) fields.append(name, typeof value === 'string' ? value : jsonText(value));
  return { contentType: FORM_TYPE, body: fields.toString() };
}

export async function rehearse(profile: Profile, protocol: Dialect, body: Body): Promise<InferRequest> {
  const { name, signature = NO_SIGNATURE, settings } = profile;
  const payload = await protocol.http.decode({
    message: { method: 'POST', path: protocol.example.path(encodeURIComponent(name)), ...messageOf(body) },
    operation: 'predict',
    model: { name, version: settings.version, signature: async () => signature, ready: async () => true },
    room: () => undefined,
  });
  return bind(profile, protocol.name, payload);
}

function bind({ name, settings, traits, signature }: Profile, protocol: string, payload: Payload) {
  const unbound = { protocol, operation: 'predict' as const, size: 0, payload: async () => payload };
  return new Binder(name, settings, traits, {}).request(unbound, payload, signature ?? NO_SIGNATURE);
}

/** What the model would be given: its tensors, or without a signature the body that its server would get. */
function fingerprint(request: InferRequest, named: boolean | undefined, traits: Traits): string {
  if (request.signature.inputs.length === 0 && isHttp(traits)) {
    const { headers, body } = traits.encode({ ...request, named, outputs: undefined });
    if (!headers['content-type']?.startsWith('multipart/')) return body.toString('latin1');
  }
  return jsonText(request.inputs.map((input) => [input.name, input.shape, flat(input, { bytes: 'base64' })]));
}

function isHttp(traits: Traits): traits is Backend {
  return 'encode' in traits;
}

function messageOf({ contentType, body }: Body): HttpMessage {
  return { headers: { 'content-type': contentType }, body: Buffer.from(body) };
}

export function unlessRefused<Result>(trying: Promise<Result>): Promise<Result | undefined> {
  return trying.catch((error: unknown) => {
    if (error instanceof GatewayError) return undefined;
    throw error;
  });
}
