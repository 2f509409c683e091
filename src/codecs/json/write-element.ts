import { isUtf8 } from 'node:buffer';
import type { NumericData } from '../../core/datatype.js';
import { badRequest, GatewayError } from '../../core/errors.js';
import { fromHalf } from '../../core/half.js';
import { JSON_ROWS, positionOf, type Tensor } from '../../core/tensor.js';
import { COMMA } from './ascii.js';
import { parseJson } from './read.js';
import type { Writer } from './write.js';
import { FLOAT_FORMATS, writeDouble, writeInteger, writeNarrow } from './write-number.js';

export interface ViewOptions {
  /**
   * How BYTES elements are written. `text`, the default, writes strings and refuses what is not UTF-8. `b64` writes
   * `{"b64": ...}` for what is not text, and `base64` a bare base64 string; their `always-` forms do so for text too.
   */
  readonly bytes?: 'text' | 'b64' | 'always-b64' | 'base64' | 'always-base64';
  /** Writes JSON rows as strings instead of splicing them in. */
  readonly rowsAsText?: boolean;
}

/** Writes the elements from `start` to `end` with commas between them. */
export function writeElements(
  writer: Writer,
  tensor: Tensor,
  start: number,
  end: number,
  options: ViewOptions | undefined,
): void {
  const singles = tensor.datatype === 'FP32' && !tensor.nulls ? (tensor.data as Float32Array) : undefined;
  let index = start;
  while (index < end) {
    if (index > start) writer.byte(COMMA);
    const stop = singles ? writeNarrow(writer, singles, index, end, FLOAT_FORMATS.FP32) : index;
    if (stop > index) index = stop;
    else writeElement(writer, tensor, index++, options);
  }
}

export function writeElement(writer: Writer, tensor: Tensor, index: number, options: ViewOptions | undefined): void {
  const { datatype } = tensor;
  if (tensor.nulls?.[index]) writer.ascii('null');
  else if (datatype === 'BYTES') writeBytes(writer, tensor, index, options);
  else if (datatype === 'BOOL') writer.ascii(tensor.data[index] ? 'true' : 'false');
  else if (datatype === 'FP32') writeFloat(writer, tensor, index, (tensor.data as Float32Array)[index]!);
  else if (datatype === 'FP64') writeFloat(writer, tensor, index, (tensor.data as Float64Array)[index]!);
  else if (datatype === 'FP16' || datatype === 'BF16') {
    writeFloat(writer, tensor, index, fromHalf((tensor.data as Uint16Array)[index]!, datatype));
  } else writeInteger(writer, (tensor.data as NumericData)[index]!);
}

/** Holds one value of any narrow float type exactly. */
const single = new Float32Array(1);

function writeFloat(writer: Writer, tensor: Tensor, index: number, value: number): void {
  if (!Number.isFinite(value)) writeNonFinite(writer, tensor, index, value);
  else if (tensor.datatype === 'FP64') writeDouble(writer, value);
  else {
    single[0] = value;
    writeNarrow(writer, single, 0, 1, FLOAT_FORMATS[tensor.datatype as keyof typeof FLOAT_FORMATS]);
  }
}

function writeNonFinite(writer: Writer, { name, shape }: Tensor, index: number, value: number): void {
  writer.nonFinite(String(value), () => positionOf(name, shape, index));
}

function writeBytes(writer: Writer, tensor: Tensor, index: number, options: ViewOptions | undefined): void {
  const { name, shape, mediaType } = tensor;
  const element = tensor.data[index] as Buffer;
  if (mediaType === JSON_ROWS && !options?.rowsAsText) {
    writeRow(writer, tensor, index);
    return;
  }
  const mode = options?.bytes ?? 'text';
  const textual = mediaType === undefined || mediaType === JSON_ROWS || mediaType.startsWith('text/');
  if (mode === 'text' || (textual && (mode === 'b64' || mode === 'base64'))) {
    if (writer.plainBytes(element)) return;
    if (isUtf8(element)) {
      writer.string(element.toString());
      return;
    }
  }
  if (mode === 'text') {
    throw badRequest(
      `${positionOf(name, shape, index)} is not UTF-8, so a JSON string cannot hold it; use a binary form`,
    );
  }
  const wrapped = mode.endsWith('b64');
  writer.ascii(wrapped ? '{"b64":"' : '"');
  writer.ascii(element.toString('base64'));
  writer.ascii(wrapped ? '"}' : '"');
}

/** A row is parsed on its way in, since text such as `1,2` would otherwise shift the rows of other callers. */
function writeRow(writer: Writer, { name, shape, data }: Tensor, index: number): void {
  try {
    writer.value(parseJson(data[index] as Buffer));
  } catch (error) {
    throw error instanceof GatewayError ? error.with(`in ${positionOf(name, shape, index)}: ${error.message}`) : error;
  }
}
