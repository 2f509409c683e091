import { z } from 'zod';
import { tensorFromRaw } from '../../core/raw.js';
import type { Tensor } from '../../core/tensor.js';

const DATATYPE_OF = { F16: 'FP16', BF16: 'BF16', F32: 'FP32', F64: 'FP64' } as const;

const entry = z.object({
  dtype: z.enum(Object.keys(DATATYPE_OF) as (keyof typeof DATATYPE_OF)[]),
  shape: z.array(z.int().min(0)),
  data_offsets: z.tuple([z.int().min(0), z.int().min(0)]),
});

/** One tensor of floats from a safetensors file: a length, a JSON header, and raw data. */
export function readSafetensor(file: Uint8Array, name: string): Tensor | undefined {
  const bytes = Buffer.from(file.buffer, file.byteOffset, file.byteLength);
  const dataAt = 8 + Number(bytes.readBigUInt64LE());
  const header = z.record(z.string(), z.unknown()).parse(JSON.parse(bytes.toString('utf8', 8, dataAt)));
  if (!Object.hasOwn(header, name)) return undefined;
  const { dtype, shape, data_offsets: offsets } = entry.parse(header[name]);
  return tensorFromRaw(name, DATATYPE_OF[dtype], shape, bytes.subarray(dataAt + offsets[0], dataAt + offsets[1]));
}
