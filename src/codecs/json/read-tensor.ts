import { emptyValue, misfit, store } from '../../core/cast.js';
import { allocate, type Datatype, type NumericData, type NumericDatatype } from '../../core/datatype.js';
import { badRequest, type GatewayError, quote } from '../../core/errors.js';
import { isObject, type Json, JsonNumber, type JsonObject } from '../../core/json.js';
import { OBJECT_BYTES, spend } from '../../core/memory/meter.js';
import { NO_BODY } from '../../core/message.js';
import { BINARY, checkShape, elementCount, positionOf, type Tensor } from '../../core/tensor.js';
import { decodeBase64, isB64, tryBase64 } from './base64.js';
import { type Layout, type Leaf, layoutOf, type Ragged } from './layout.js';
import { PackedNumbers, Tokens } from './packed.js';
import { storePacked } from './store-packed.js';
import { storeToken } from './store-token.js';

/** Nested lists as a tensor of a declared datatype: exact, rounded once to a float type, or refused with the place. */
export function readTensor(name: string, json: Json, datatype: Datatype): Tensor {
  const layout = layoutOf(json);
  if (layout.ragged) throw raggedError(name, layout.shape, layout.ragged);
  checkShape(name, layout.shape);
  return readLeaves(name, layout, datatype);
}

/** Reads a layout that is not ragged. */
export function readLeaves(name: string, layout: Layout, datatype: Datatype): Tensor {
  return datatype === 'BYTES' ? readStrings(name, layout) : readNumbers(name, layout, datatype);
}

function readNumbers(name: string, { shape, leaves }: Layout, datatype: NumericDatatype): Tensor {
  const data = allocate(datatype, elementCount(shape));
  let nulls: Uint8Array | undefined;
  let at = 0;
  for (const leaf of leaves) {
    if (leaf instanceof PackedNumbers) {
      const bad = storePacked(data, at, datatype, leaf);
      if (bad >= 0) throw misfit(positionOf(name, shape, at + bad), describe(leaf, bad), datatype);
      at += leaf.count;
      continue;
    }
    if (!storeLeaf(data, at, datatype, leaf)) throw misfit(positionOf(name, shape, at), describe(leaf), datatype);
    if (leaf === null) {
      nulls ??= new Uint8Array(data.length);
      nulls[at] = 1;
    }
    at++;
  }
  return { name, datatype, shape, data, nulls };
}

function storeLeaf(data: NumericData, at: number, datatype: NumericDatatype, leaf: Leaf): boolean {
  if (leaf instanceof JsonNumber) return storeToken(data, at, datatype, leaf.text);
  if (leaf === null) return store(data, at, datatype, emptyValue(datatype));
  return typeof leaf === 'boolean' && store(data, at, datatype, Number(leaf));
}

function readStrings(name: string, { shape, leaves }: Layout): Tensor {
  spend(leaves.length * OBJECT_BYTES);
  let nulls: Uint8Array | undefined;
  let mediaType: string | undefined;
  const data = leaves.map((leaf, at) => {
    if (typeof leaf === 'string') {
      if (leaf.isWellFormed()) return Buffer.from(leaf);
      throw badRequest(`${positionOf(name, shape, at)} has half of a surrogate pair; send whole Unicode characters`);
    }
    if (leaf === null) {
      nulls ??= new Uint8Array(leaves.length);
      nulls[at] = 1;
      return NO_BODY;
    }
    if (!isB64(leaf)) throw misfit(positionOf(name, shape, at), describe(leaf), 'BYTES');
    mediaType = BINARY;
    const text = (leaf as JsonObject).get('b64') as string;
    return tryBase64(text) ?? decodeBase64(text, positionOf(name, shape, at));
  });
  return { name, datatype: 'BYTES', shape, data, mediaType, nulls };
}

function describe(leaf: Leaf, index = 0): string {
  if (typeof leaf === 'string') return quote(leaf);
  if (isObject(leaf)) return 'an object';
  if (leaf === null || typeof leaf === 'boolean') return String(leaf);
  const token = leaf instanceof PackedNumbers ? new Tokens(leaf).at(index) : leaf.text;
  return token.length > 80 ? `${token.slice(0, 80)}…` : token;
}

function raggedError(name: string, shape: readonly number[], { path, length }: Ragged): GatewayError {
  const place = (indices: number[]): string => `${name === '' ? 'element ' : quote(name)}[${indices.join('][')}]`;
  const kind = (size: number | undefined): string => (size === undefined ? 'a single value' : `a list of ${size}`);
  return badRequest(
    `${place(path)} is ${kind(length)}, but ${place(path.map(() => 0))} is ${kind(shape[path.length])}; ` +
      'give the lists at each level the same length',
  );
}
