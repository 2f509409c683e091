import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';

/** The SHA-256 of a model's files, end to end. For one file that is what `sha256sum` gives. */
export async function identityOf(files: readonly (Uint8Array | string)[]): Promise<string> {
  const hash = createHash('sha256');
  for (const file of files) {
    for await (const bytes of typeof file === 'string' ? createReadStream(file) : [file]) hash.update(bytes);
  }
  return `sha256:${hash.digest('hex')}`;
}
