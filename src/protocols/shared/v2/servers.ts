import type { Signature } from '../../../core/signature.js';

// Where V2 servers differ, told by what each says of itself at `/v2`.

export function isMlserver({ server }: Pick<Signature, 'server'>): boolean {
  return server?.name === 'mlserver';
}

export function isKserve({ server }: Pick<Signature, 'server'>): boolean {
  return server?.name === 'kserve';
}

/** KServe has the extension too, without saying so, but it fails there on bytes that are not text. */
export function offersBinary({ server }: Signature): boolean {
  return server?.extensions.includes('binary_tensor_data') ?? false;
}
