import { readCaptured } from '../../codecs/capture.js';
import { dig } from '../../codecs/json/fields.js';
import { inferTensor } from '../../codecs/json/infer.js';
import { jsonRows, parseRows } from '../../codecs/json/json-rows.js';
import { jsonText } from '../../codecs/json/write.js';
import { lazily } from '../../core/concurrency.js';
import { GatewayError } from '../../core/errors.js';
import type { Payload } from '../../core/inference.js';
import type { Json } from '../../core/json.js';
import { commonRows, concatRows, sliceRows } from '../../core/rows.js';
import type { Tensor } from '../../core/tensor.js';
import { JSON_ROWS } from '../../core/tensor.js';
import type { Block, Reader } from './block.js';
import type { TextRecords } from './records.js';
import { lineOf, recordsOf, textOfRecord } from './records.js';

/** What a captured row has besides its inputs. */
const FIELDS = ['id', 'time', 'model', 'servedBy', 'identity', 'protocol', 'status'];

interface Request {
  /** Its place among the records. */
  readonly at: number;
  readonly rows: number;
  readonly line?: Json;
  readonly payload: Payload | GatewayError;
}

/** The rows of the requests in a capture file. Neighbours that are alike make one request. */
export function openCapture(path: string): Reader {
  return {
    columns: FIELDS,
    async *blocks() {
      for await (const records of recordsOf(path)) {
        let run: Request[] = [];
        let layout: string | undefined;
        for (const request of records.starts.map((_, at) => requestOf(records, at))) {
          const own = layoutOf(request);
          if (run.length > 0 && (own === undefined || own !== layout)) {
            yield blockOf(records, run);
            run = [];
          }
          layout = own;
          run.push(request);
        }
        yield blockOf(records, run);
      }
    },
  };
}

function requestOf(records: TextRecords, at: number): Request {
  try {
    const line = lineOf(records, at);
    const payload = readCaptured(line);
    return { at, line, payload, rows: commonRows(payload.inputs) ?? 1 };
  } catch (error) {
    if (!(error instanceof GatewayError)) throw error;
    return { at, payload: error, rows: 1 };
  }
}

/** Undefined for one that has no rows to join. */
function layoutOf({ payload }: Request): string | undefined {
  if (payload instanceof GatewayError || commonRows(payload.inputs) === undefined) return undefined;
  const { inputs, parameters, table, named, freeForm } = payload;
  const tensors = inputs.map((input) => [
    input.name,
    input.datatype,
    input.shape.slice(1),
    input.mediaType ?? null,
    input.parameters ?? null,
  ]);
  return jsonText({ tensors, parameters, table, named, freeForm });
}

function blockOf(records: TextRecords, requests: readonly Request[]): Block {
  const owners = requests.flatMap((request) => Array<Request>(request.rows).fill(request));
  const { payload: first } = requests[0]!;
  const joined = lazily(() => {
    if (first instanceof GatewayError) throw first;
    if (requests.length === 1) return first.inputs;
    return first.inputs.map((_, index) =>
      concatRows(requests.map(({ payload }) => (payload as Payload).inputs[index]!)),
    );
  });
  return {
    count: owners.length,
    bytes: records.ends[requests.at(-1)!.at]! - records.starts[requests[0]!.at]!,
    textOf: async (row) => textOfRecord(records, owners[row]!.at),
    async read(start, end) {
      const all = await joined();
      const inputs = (end - start === owners.length ? all : all.map((input) => sliceRows(input, start, end))).map(
        asSent,
      );
      return {
        payload: () => ({ ...(first as Payload), inputs }),
        column: (name) =>
          jsonRows(
            name,
            owners.slice(start, end).map(({ line }) => dig(line, name) ?? null),
          ),
      };
    },
  };
}

/** Rows of JSON, such as objects whose keys differ, are typed by the model that gets them. */
function asSent(input: Tensor): Tensor {
  return input.mediaType === JSON_ROWS && !input.parameters ? inferTensor(input.name, parseRows(input)) : input;
}
