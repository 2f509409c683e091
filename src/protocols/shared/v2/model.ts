import type { ModelView } from '../../../core/catalog.js';
import type { Datatype } from '../../../core/datatype.js';
import { badRequest, quote } from '../../../core/errors.js';
import type { InputSpec, Signature, TensorSpec } from '../../../core/signature.js';

// A signature in the terms of V2's metadata, which Seldon's metadata borrows.

export type TensorMetadata = {
  readonly name: string;
  readonly datatype: Datatype;
  readonly shape: readonly number[];
  readonly parameters?: { readonly content_type: string };
};

export type ModelMetadata = {
  readonly name: string;
  readonly versions: readonly string[];
  readonly platform: string;
  readonly inputs: readonly TensorMetadata[];
  readonly outputs: readonly TensorMetadata[];
};

export function modelMetadata(model: ModelView, signature: Signature): ModelMetadata {
  return {
    name: model.name,
    versions: signature.versions ?? [model.version],
    platform: signature.platform ?? '',
    inputs: tensorMetadata(signature.inputs, 'input'),
    outputs: tensorMetadata(signature.outputs, 'output'),
  };
}

/** V2 has no way to leave a datatype open, so a spec without one is left out. */
function tensorMetadata(specs: readonly (TensorSpec | InputSpec)[], kind: string): TensorMetadata[] {
  return specs.flatMap(({ name, datatype, shape = [-1], contentType }, index) => {
    const parameters = contentType ? { content_type: contentType } : undefined;
    return datatype ? [{ name: name || `${kind}-${index}`, datatype, shape, parameters }] : [];
  });
}

export function requireUniqueNames(items: readonly { readonly name: string }[], kind: string): void {
  const seen = new Set<string>();
  for (const { name } of items) {
    if (seen.has(name)) throw badRequest(`the ${kind} ${quote(name)} is given twice; give each once`);
    seen.add(name);
  }
}
