import { z } from 'zod';

const MILLISECONDS = { us: 0.001, ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
const BYTES = { B: 1, kB: 1e3, KB: 1e3, MB: 1e6, GB: 1e9, KiB: 2 ** 10, MiB: 2 ** 20, GiB: 2 ** 30 };

function quantity(units: Record<string, number>, error: string): z.ZodType<number, string> {
  const pattern = new RegExp(`^(\\d+(?:\\.\\d+)?) ?(${Object.keys(units).join('|')})$`);
  return z
    .string({ error })
    .regex(pattern, { error })
    .transform((text) => {
      const [, amount, unit] = pattern.exec(text)!;
      return Number(amount) * units[unit!]!;
    });
}

/** Parsed to milliseconds. A bare number is refused, since seconds and milliseconds are both likely. */
export const duration = quantity(MILLISECONDS, 'expected a duration with its unit, such as 5ms, 2s or 1m').refine(
  (ms) => ms <= 24 * MILLISECONDS.h,
  'must be at most 24h',
);

export const positiveDuration = duration.refine((ms) => ms > 0, 'must be more than 0');

/** Parsed to bytes. */
export const size = z
  .union([quantity(BYTES, 'expected a size, such as 512KiB or 64MiB'), z.int()], {
    error: 'expected a size, such as 512KiB or 64MiB',
  })
  .transform(Math.floor)
  .refine((bytes) => bytes > 0, 'must be more than 0');

export const count = z.int().min(1);
export const port = z.int().min(0).max(65535);
export const headerName = z
  .string()
  .regex(/^[\w!#$%&'*+.^`|~-]+$/, 'expected a header name')
  .toLowerCase();
export const headerValue = z.string().regex(/^[\t -~]*$/, 'a header value must be printable ASCII on one line');

/** The schemas whose values are paths of files. */
export const FILE_SCHEMAS = z.registry<{ kind: 'file' | 'location' | 'output' }>();

/** A path that is relative to the config file and must exist. */
export const file = z.string().min(1).register(FILE_SCHEMAS, { kind: 'file' });

/** The same, or a folder, or a model on a hub. */
export const location = z.string().min(1).register(FILE_SCHEMAS, { kind: 'location' });

/** A folder that the gateway writes to. It need not exist, and what happens in it is no change to the config. */
export const outputFolder = z.string().min(1).register(FILE_SCHEMAS, { kind: 'output' });

/** YAML reads a bare `10` as a number, where the name `10` is meant. */
export const name = z.union([z.string(), z.int().transform(String)], { error: 'expected a name' });
