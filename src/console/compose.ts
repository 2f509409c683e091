import { z } from 'zod';
import type { Composed, Draft } from '../../ui/wire.js';
import { parseJson } from '../codecs/json/read.js';
import { badRequest } from '../core/errors.js';
import { DIALECTS } from '../protocols/derived.js';
import { allOutputs } from './detail.js';
import type { Profile } from './examples/profile.js';
import { pathOf, requestFor } from './examples/requests.js';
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
  return { path, contentType: content.contentType, body, curl: curlLine(post), python: pythonLine(post) };
}

function readDraft(text: string): Draft {
  try {
    return draftSchema.parse(JSON.parse(text));
  } catch {
    throw badRequest('the body must be a JSON object with "protocol", "base" and "entry"');
  }
}
