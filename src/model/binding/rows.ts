import { nested } from '../../codecs/json/from-tensor.js';
import { writeJson } from '../../codecs/json/write.js';
import { mapLimited, type Soon } from '../../core/concurrency.js';
import { badReply, badRequest, ignoreRefusal, quote } from '../../core/errors.js';
import type { InferRequest, InferResponse, Payload } from '../../core/inference.js';
import { moveAxis, repeatRows } from '../../core/rows.js';
import type { Tensor } from '../../core/tensor.js';
import { JSON_ROWS } from '../../core/tensor.js';
import { AxisProof } from '../axes.js';
import { rowCountOf, rowsOf } from '../batching/key.js';
import { repeatLastRow, sliceRequest } from '../batching/merge.js';

/** Past this many rows, an output without a row axis is an error and not a call for each. */
const MAX_ROWS_ASKED_ALONE = 1024;
const ASKED_AT_ONCE = 8;

/** The axis with an entry per row; `shared` is the same for all rows, and `none` is neither. */
type RowAxis = number | 'shared' | 'none';
type Ask = (request: InferRequest) => Promise<InferResponse>;

/** Lays an answer out by row, so that each row holds what it gets alone. */
export class RowLayout {
  readonly #proof = new AxisProof();

  /** Learns from an answer that stays as it is. */
  observe(request: InferRequest, answer: InferResponse): InferResponse {
    const rows = rowCountOf(request);
    if (rows) for (const output of answer.outputs) this.#axisOf(output, request, rows);
    return answer;
  }

  arrange(request: InferRequest, answer: InferResponse, byRow: Payload['byRow'], ask: Ask): Soon<InferResponse> {
    const { item } = request;
    const rows = rowCountOf(request) ?? (item ? 1 : 0);
    const { outputs } = answer;
    if (rows === 0 || outputs.every(({ shape }) => shape.length === 0)) return item ? { item, ...answer } : answer;

    const axes = outputs.map((output) => this.#axisOf(output, request, rows));
    return !item && axes.every((axis) => axis === 0)
      ? answer
      : this.#rearrange(request, answer, rows, axes, byRow, ask);
  }

  async #rearrange(
    request: InferRequest,
    answer: InferResponse,
    rows: number,
    known: readonly (RowAxis | undefined)[],
    byRow: Payload['byRow'],
    ask: Ask,
  ): Promise<InferResponse> {
    const { item } = request;
    const { outputs } = answer;
    let axes = known;
    if (axes.includes(undefined)) {
      await this.#prove(request, outputs, rows, ask);
      axes = outputs.map((output) => this.#axisOf(output, request, rows) ?? 'none');
    }
    if (item) return { item, ...answer, outputs: outputs.map((output, at) => withoutAxis(output, axes[at]!)) };
    if (axes.every((axis) => axis === 0)) return answer;

    const lacksRows = axes.some((axis) => typeof axis !== 'number');
    // Several outputs can go whole under their names, and so can a list that nobody could take for rows.
    const canGoWhole = answer.table || outputs.length === 1 ? outputs[0]!.shape[0] !== rows : true;
    if (lacksRows && byRow === 'usually' && canGoWhole) return { rowless: true, ...answer };

    const loose = outputs.find((_, at) => axes[at] === 'none');
    const alone = loose ? await eachAlone(request, rows, answer, loose, ask) : [];
    const laidOut = outputs.map((output, at) => {
      const axis = axes[at]!;
      if (axis === 'none') return ofEachRow(output, alone);
      return axis === 'shared' ? repeatRows(output, rows) : moveAxis(output, axis, 0);
    });
    return { ...answer, outputs: laidOut };
  }

  /** Undefined where only a call of another size can tell. */
  #axisOf({ name, shape }: Tensor, request: InferRequest, rows: number): RowAxis | undefined {
    const spec = request.signature.outputs.find((each) => each.name === name);
    if (spec?.shared) return 'shared';
    // Where each row had a call of its own, the gateway made the first axis itself.
    if (spec?.rowAxis === undefined && request.maxRows === 1) return shape[0] === rows ? 0 : 'none';
    if (spec?.rowAxis === 'none') return 'none';
    const { candidates, settled } = this.#proof.observe(keyOf(request, name), rows, shape);
    // Exporters mislabel axes, so one mismatch disproves a declared one too.
    if (spec?.rowAxis !== undefined) return candidates.includes(spec.rowAxis) ? spec.rowAxis : 'none';
    // With one row, nothing can go to the wrong one.
    return settled || (rows === 1 && candidates[0] === 0) ? (candidates[0] ?? 'none') : undefined;
  }

  async #prove(request: InferRequest, outputs: readonly Tensor[], rows: number, ask: Ask): Promise<void> {
    const other = rows === 1 ? repeatLastRow(request, 1, 2) : sliceRequest(request, 0, 1);
    const mayAsk = rowsOf(request) !== undefined && !request.relay;
    const answer = mayAsk ? await ask(other).catch(ignoreRefusal) : undefined;
    if (answer) this.observe(other, answer);
    for (const { name } of outputs) this.#proof.giveUp(keyOf(request, name), 0);
  }
}

function keyOf({ operation, version, label, signatureName, inputs }: InferRequest, output: string): string {
  const isUsual = operation === 'predict' && (version ?? label ?? signatureName) === undefined;
  const key = `${inputs[0]?.shape.length} ${output}`;
  return isUsual ? key : `${operation} ${version ?? label} ${signatureName} ${key}`;
}

function withoutAxis(output: Tensor, axis: RowAxis): Tensor {
  return typeof axis === 'number' ? { ...output, shape: output.shape.toSpliced(axis, 1) } : output;
}

async function eachAlone(
  request: InferRequest,
  rows: number,
  whole: InferResponse,
  output: Tensor,
  ask: Ask,
): Promise<InferResponse[]> {
  if (rows === 1) return [whole];
  if (rows > MAX_ROWS_ASKED_ALONE || rowsOf(request) === undefined) {
    throw badRequest(
      `the output ${quote(output.name)} does not have an entry per row, so the answer cannot be laid out by row; ` +
        'send one row at a time, or use a columnar form or V2',
    );
  }
  return mapLimited([...Array(rows).keys()], ASKED_AT_ONCE, (row) => ask(sliceRequest(request, row, row + 1)));
}

/** What each row got alone. These may differ in shape, so they are JSON. An empty table has no columns to show. */
function ofEachRow({ name }: Tensor, answers: readonly InferResponse[]): Tensor {
  const data = answers.map(({ outputs }) => {
    const own = outputs.find((output) => output.name === name);
    if (!own && outputs.some(({ data }) => data.length > 0)) throw badReply(`a row alone has no output ${quote(name)}`);
    return writeJson(own ? nested(own, { bytes: 'b64' }) : []);
  });
  return { name, datatype: 'BYTES', shape: [data.length], data, mediaType: JSON_ROWS };
}
