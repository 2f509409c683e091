// The C library keeps the room of buffers under 32 MiB for the next, and one small block that outlives a flood makes it
// keep all of them. A resizable buffer is mapped by V8 itself, and so goes back to the system. Loops over one are slower,
// and `Response` takes none, so they are only for the thread of large requests, while that is crowded.

const LEAST_BYTES = 2 ** 20;
const MOST_BYTES = 2 ** 25;

let isCrowded = (): boolean => false;

export function mapWhen(condition: () => boolean): void {
  isCrowded = condition;
}

/** Zeroed bytes, or undefined where a plain buffer is better. A view of it needs a length. */
export function mappedBuffer(bytes: number): ArrayBuffer | undefined {
  const isWorthIt = bytes >= LEAST_BYTES && bytes <= MOST_BYTES && isCrowded();
  return isWorthIt ? new ArrayBuffer(bytes, { maxByteLength: bytes }) : undefined;
}
