import { parseJson } from '../../codecs/json/read.js';
import { jsonText } from '../../codecs/json/write.js';
import { attempt } from '../../core/errors.js';

/** A POST of some text, or of a file on the reader's disk. */
export type Post = { readonly url: string; readonly contentType: string; readonly keyed: boolean } & (
  | { readonly body: string }
  | { readonly file: string }
);

/** A snippet reads the key from this variable, so that it is safe to print and to share. */
export const KEY_VARIABLE = 'TENSORGATE_KEY';

export function curlLine(post: Post): string {
  const words = ['curl', shellWord(post.url)];
  if (post.keyed) words.push('-H', `"x-api-key: $${KEY_VARIABLE}"`);
  words.push('-H', shellWord(`content-type: ${post.contentType}`));
  if ('file' in post) words.push('--data-binary', shellWord(`@${post.file}`));
  else words.push(post.body.startsWith('@') ? '--data-raw' : '-d', shellWord(compactJson(post) ?? post.body));
  return words.join(' ');
}

export function pythonLine(post: Post): string {
  const headers = post.keyed ? [`"x-api-key": os.environ["${KEY_VARIABLE}"]`] : [];
  const literal = 'body' in post && post.contentType === 'application/json' ? pythonLiteral(post) : undefined;
  if (literal === undefined) headers.push(`"content-type": ${JSON.stringify(post.contentType)}`);
  const data = 'file' in post ? `open(${JSON.stringify(post.file)}, "rb")` : `${JSON.stringify(post.body)}.encode()`;
  const parts = [JSON.stringify(post.url), literal === undefined ? `data=${data}` : `json=${literal}`];
  if (headers.length > 0) parts.push(`headers={${headers.join(', ')}}`);
  return `import ${post.keyed ? 'os, ' : ''}requests; print(requests.post(${parts.join(', ')}).text)`;
}

function shellWord(text: string): string {
  return /^[\w@%:./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

function compactJson({ contentType, body }: { contentType: string; body: string }): string | undefined {
  return contentType.includes('json') ? attempt(() => jsonText(parseJson(Buffer.from(body)))) : undefined;
}

const PYTHON_TOKENS: Readonly<Record<string, string>> = {
  true: 'True',
  false: 'False',
  null: 'None',
  ',': ', ',
  ':': ': ',
};

/** Undefined for a body that `requests` would refuse to write, which is one with NaN or an infinity. */
function pythonLiteral(post: { contentType: string; body: string }): string | undefined {
  const tokens = compactJson(post)?.match(/"(?:[^"\\]|\\.)*"|[A-Za-z]+|./gs);
  if (!tokens || tokens.includes('NaN') || tokens.includes('Infinity')) return undefined;
  return tokens.map((token) => PYTHON_TOKENS[token] ?? token).join('');
}
