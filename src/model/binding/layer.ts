import { INPUT_KEYS, OUTPUT_KEYS } from '../../config/model-schema.js';
import { GatewayError, quote } from '../../core/errors.js';
import type { UnboundRequest } from '../../core/inference.js';
import type { BoundLayer, Service } from '../../core/service.js';
import { stack } from '../../core/service.js';
import type { BindOptions } from './bridge.js';
import { Bridge } from './bridge.js';
import { NativePath } from './native.js';

/**
 * Turns a call as it arrived into one for the backend. A caller of another protocol is bound to the signature. A caller
 * of the backend's own is interfered with no more than the config and the layers below need, and the server judges it.
 */
export function bind(
  options: BindOptions,
  layers: readonly (BoundLayer | undefined)[],
  backend: Service,
): Service<UnboundRequest> {
  const { settings, traits } = options;
  const next = stack(layers, backend);
  const bridge = new Bridge(options, next);
  const native = new NativePath(options, bridge, next, {
    inputs: INPUT_KEYS.some((key) => settings[key]) || layers.some((layer) => layer?.needs === 'values'),
    outputs: OUTPUT_KEYS.some((key) => settings[key]),
    rows: layers.some((layer) => layer?.needs === 'rows'),
  });
  return (unbound, context) => {
    const refusal = unserved(unbound, options);
    if (refusal) return Promise.reject(new GatewayError('not_implemented', refusal));
    return unbound.protocol === traits.protocol ? native.call(unbound, context) : bridge.call(unbound, context);
  };
}

function unserved({ operation, protocol }: UnboundRequest, { name, traits }: BindOptions): string | undefined {
  const isOffered = traits.operations.includes(operation);
  if (operation === 'relay' && (protocol !== traits.protocol || !isOffered)) {
    const needed = `a backend of type ${protocol}, which ${quote(name)} does not have`;
    return `this route is passed on untranslated, so it needs ${needed}`;
  }
  return isOffered ? undefined : `the backend of ${quote(name)} has no ${operation} operation`;
}
