import { decodeBase64 } from '../../codecs/json/base64.js';
import type { RepositoryModelRequest__Output } from '../../codecs/protobuf/generated/inference/RepositoryModelRequest.js';
import type { Decoded, Encodable } from '../../codecs/protobuf/messages.js';
import { badRequest, quote } from '../../core/errors.js';
import type { Json, JsonObject } from '../../core/json.js';
import { JsonNumber } from '../../core/json.js';

// The parameters of a load or an unload. Over gRPC a file is bytes, and elsewhere base64.

type ControlParameters = Decoded<RepositoryModelRequest__Output>['parameters'];

export function readControl(parameters: ControlParameters): JsonObject | undefined {
  const entries = Object.entries(parameters).map(([key, { bool_param, int64_param, string_param, bytes_param }]) => {
    const text = string_param ?? bytes_param?.toString('base64');
    return [key, int64_param === undefined ? (bool_param ?? text ?? null) : new JsonNumber(int64_param)] as const;
  });
  return entries.length > 0 ? new Map<string, Json>(entries) : undefined;
}

export function writeControl(parameters: JsonObject | undefined): Encodable<ControlParameters> {
  const write = (key: string, value: Json) => {
    if (typeof value === 'boolean') return { bool_param: value };
    if (value instanceof JsonNumber && value.isInteger) return { int64_param: value.text };
    if (typeof value !== 'string')
      throw badRequest(`the parameter ${quote(key)} must be text, a boolean or an integer`);
    return key.startsWith('file:') ? { bytes_param: decodeBase64(value, quote(key)) } : { string_param: value };
  };
  return Object.fromEntries(Array.from(parameters ?? [], ([key, value]) => [key, write(key, value)]));
}
