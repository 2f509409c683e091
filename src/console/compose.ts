import { z } from 'zod';
import type { Composed, Draft } from '../../ui/wire.js';
import { rowOf } from '../codecs/json/from-tensor.js';
import { parseJson } from '../codecs/json/read.js';
import { jsonText } from '../codecs/json/write.js';
import { badRequest } from '../core/errors.js';
import { commonRows } from '../core/rows.js';
import { sourceOf } from '../core/signature.js';
import { splitColumns } from '../core/table.js';
import type { Dialect } from '../protocols/derived.js';
import { DIALECTS } from '../protocols/derived.js';
import { allOutputs } from './detail.js';
import type { Profile } from './examples/profile.js';
import type { Body } from './examples/requests.js';
import { pathOf, rehearse, requestFor, unlessRefused } from './examples/requests.js';
import { curlLine, pythonLine } from './examples/snippets.js';

const draftSchema: z.ZodType<Draft> = z.object({
  protocol: z.string(),
  base: z.url({ protocol: /^https?$/ }),
  entry: z.union([
    z.object({ row: z.string() }),
    z.object({ body: z.string(), contentType: z.string() }),
    z.object({ file: z.string(), contentType: z.string() }),
  ]),
});

/** Turns what the user has entered into a request, and into the lines that send the same. It calls no model. */
export async function compose(profile: Profile, draftText: string, keyed: boolean): Promise<Composed> {
  const { base, entry, protocol: name } = readDraft(draftText);
  const protocol = DIALECTS.find((each) => each.name === name);
  if (!protocol) throw badRequest(`"protocol" must be one of ${DIALECTS.map((each) => each.name).join(', ')}`);
  const content =
    'row' in entry
      ? await requestFor(profile, protocol, parseJson(Buffer.from(entry.row)), allOutputs(profile))
      : entry;
  const path = pathOf(protocol, profile);
  const post = { ...content, url: base + path, keyed };
  const body = 'body' in content ? content.body : undefined;
  const values = 'body' in entry ? await valuesIn(profile, protocol, entry) : undefined;
  return { path, values, contentType: content.contentType, body, curl: curlLine(post), python: pythonLine(post) };
}

/** A body of one row as the form's fields, each with its JSON text. */
async function valuesIn(profile: Profile, protocol: Dialect, body: Body): Promise<Composed['values']> {
  const bound = await unlessRefused(rehearse(profile, protocol, body));
  if (!bound || commonRows(bound.inputs) !== 1) return undefined;
  return bound.inputs.flatMap((input) => {
    const { name = input.name, columns } = bound.signature.inputs.find((spec) => sourceOf(spec) === input.name) ?? {};
    const parts =
      typeof columns === 'object'
        ? (splitColumns(input) ?? []).map((column, at) => [columns[at]!, column] as const)
        : [];
    return [[name, input] as const, ...parts].map(
      ([field, tensor]) => [field, jsonText(rowOf(tensor, 0, { bytes: 'b64' }))] as const,
    );
  });
}

function readDraft(text: string): Draft {
  try {
    return draftSchema.parse(JSON.parse(text));
  } catch {
    throw badRequest('the body must be a JSON object with "protocol", "base" and "entry"');
  }
}
