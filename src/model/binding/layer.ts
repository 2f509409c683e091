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
  const { name, settings, traits } = options;
  const next = stack(layers, backend);
  const bridge = new Bridge(options, next);
  const native = new NativePath(options, bridge, next, {
    inputs: INPUT_KEYS.some((key) => settings[key]) || layers.some((layer) => layer?.needs === 'values'),
    outputs: OUTPUT_KEYS.some((key) => settings[key]),
    rows: layers.some((layer) => layer?.needs === 'rows'),
  });
  return async (unbound, context) => {
    if (
      unbound.operation === 'relay' &&
      (unbound.protocol !== traits.protocol || !traits.operations.includes('relay'))
    ) {
      const needed = `a backend of type ${unbound.protocol}, which ${quote(name)} does not have`;
      throw new GatewayError('not_implemented', `this route is passed on untranslated, so it needs ${needed}`);
    }
    if (!traits.operations.includes(unbound.operation)) {
      throw new GatewayError('not_implemented', `the backend of ${quote(name)} has no ${unbound.operation} operation`);
    }
    return unbound.protocol === traits.protocol ? native.call(unbound, context) : bridge.call(unbound, context);
  };
}
