import { join } from 'node:path';
import { z } from 'zod';
import { messageOf } from '../core/errors.js';
import { readNamedFileIfAny } from '../core/files.js';

/** One of a model folder's JSON files; undefined if it has none. */
export function readFolderJson<Schema extends z.ZodType>(
  folder: string,
  file: string,
  schema: Schema,
): z.output<Schema> | undefined {
  const bytes = readNamedFileIfAny(join(folder, file));
  if (!bytes) return undefined;
  try {
    // Python writes a float that has no bound as a bare word.
    return schema.parse(
      JSON.parse(new TextDecoder().decode(bytes).replace(/(?<=:\s*)(-?Infinity|NaN)(?=\s*[,}])/g, 'null')),
    );
  } catch (error) {
    const [issue] = error instanceof z.ZodError ? error.issues : [];
    throw new Error(`${join(folder, file)}: ${issue ? `${issue.path.join('.')}: ${issue.message}` : messageOf(error)}`);
  }
}

const modules = z.array(z.object({ path: z.string(), type: z.string() }));

/** The modules of a sentence-transformers model, in order. `kind` is a class's name, unless it is the model's own code. */
export function modulesIn(folder: string): { kind: string; path: string }[] | undefined {
  return readFolderJson(folder, 'modules.json', modules)?.map(({ type, path }) => ({
    kind: type.startsWith('sentence_transformers.') ? type.split('.').at(-1)! : type,
    path,
  }));
}
