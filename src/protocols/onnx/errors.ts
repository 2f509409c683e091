import { GatewayError } from '../../core/errors.js';

/** The binding drops the status code, so INVALID_ARGUMENT is known only by the texts that come with it. */
const INVALID_ARGUMENT =
  /invalid[ _]argument|got invalid dimensions|invalid rank for input|unexpected input data type|out of (data )?(bounds|range)|invalid indice|is missing in 'feeds'/i;

/** An operator's own words for sizes that do not fit. The graph's are fixed, so they are the caller's. */
const WRONG_SHAPE =
  /cannot be reshaped|broadcast|(dimension|shape|size|rank)s? (mismatch|must|should|do(es)? not match)|mismatched dim|invalid input shape|not equal to kernel|features were expected|is requesting feature/i;

const SOURCE_LOCATION = /(?:[A-Za-z]:)?[\w.+/\\-]{0,300}\.(?:cc|cpp|cu|h|hpp):\d+ /g;
/** The C++ function that follows a location, from its return type to the end of its template arguments. */
const SIGNATURE = /^(?:[\w:<>,*&]+ ){0,6}[\w:<>,*&~ ]{0,200}?\w[\w>]*\([^()]*\)(?: const)?(?: \[with .*?\])? /;

export function withoutSourcePaths(message: string): string {
  const [head, ...rest] = message.slice(0, 4000).split(SOURCE_LOCATION);
  return [head, ...rest.map((part) => part.replace(SIGNATURE, ''))].join('').replace(/\s+/g, ' ').trim();
}

export function runFailure(message: string): GatewayError {
  const code = INVALID_ARGUMENT.test(message) || WRONG_SHAPE.test(message) ? 'bad_request' : 'model_failed';
  return new GatewayError(code, withoutSourcePaths(message), { origin: 'upstream' });
}
