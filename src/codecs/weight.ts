/** On the main thread, a call may decode to this much. That takes some ten milliseconds. */
export const LIGHT_BYTES = 6 * 2 ** 20;

const SAMPLES = 2048;

/** What each byte of a body leads to in memory. A list of plain numbers is cheap, and any other value is an object. */
function costs(marks: Readonly<Record<string, number>>): Uint16Array {
  const table = new Uint16Array(256).fill(2);
  for (const [mark, cost] of Object.entries(marks)) table[mark.charCodeAt(0)] = cost;
  return table;
}
const IN_JSON = costs({ '{': 250, '[': 60, '"': 60, ',': 24, '\n': 24 });
const ELSEWHERE = costs({ '{': 120, ',': 120, ';': 120, '\t': 120, '|': 120, '\n': 120, '\r': 120, '&': 120 });

/** In a table of few rows, the columns are what costs. */
const IN_LONG_LINES = costs({ ',': 1000, ';': 1000, '\t': 1000, '|': 1000, '&': 1000 });
const LONG_LINE = 4096;

function costsIn(body: Buffer): Uint16Array {
  if (body[0] === 0x7b || body[0] === 0x5b) return IN_JSON;
  return body.length > LONG_LINE && !body.subarray(0, LONG_LINE).includes(0x0a) ? IN_LONG_LINES : ELSEWHERE;
}

/** Estimates the memory, and so the time, that decoding a body takes. A large one is judged by a random sample. */
export function weigh(body: Buffer): number {
  const table = costsIn(body);
  const { length } = body;
  let sum = 0;
  if (length <= SAMPLES) {
    for (let at = 0; at < length; at++) sum += table[body[at]!]!;
    return sum;
  }
  const stride = length / SAMPLES;
  for (let at = 0; at < SAMPLES; at++) sum += table[body[Math.floor((at + Math.random()) * stride)]!]!;
  return Math.ceil(sum * stride);
}
