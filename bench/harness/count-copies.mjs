// Preloaded into the gateway. Totals the bytes that JavaScript's bulk operations move, and prints that on SIGUSR2.
let copied = 0;

const sizeOf = (value) => value.byteLength ?? value.length ?? 0;
/** Given an ArrayBuffer, these make a view; given a number, empty storage. */
const unlessView = (result, [source]) =>
  typeof source === 'number' || source?.[Symbol.toStringTag]?.endsWith('ArrayBuffer') ? 0 : sizeOf(result);

function count(owner, name, bytes) {
  const note = (result, args, self) => {
    copied += bytes(result, args, self);
    return result;
  };
  const original = owner[name];
  owner[name] = new Proxy(original, {
    apply: (_, self, args) => note(Reflect.apply(original, self, args), args, self),
    construct: (_, args, target) => note(Reflect.construct(original, args, target), args),
  });
}

const TypedArray = Object.getPrototypeOf(Uint8Array);

count(Buffer, 'concat', sizeOf);
count(Buffer, 'copyBytesFrom', sizeOf);
count(Buffer, 'from', unlessView);
count(Buffer.prototype, 'copy', (bytes) => bytes);
count(Buffer.prototype, 'write', (bytes) => bytes);
count(Buffer.prototype, 'toString', sizeOf);
count(TextDecoder.prototype, 'decode', sizeOf);
count(ArrayBuffer.prototype, 'slice', sizeOf);
count(TypedArray, 'from', sizeOf);
count(TypedArray.prototype, 'slice', sizeOf);
count(TypedArray.prototype, 'map', sizeOf);
count(TypedArray.prototype, 'set', (_, [source], self) => source.length * self.BYTES_PER_ELEMENT);
for (const name of Object.getOwnPropertyNames(globalThis).filter((name) => /\d(Clamped)?Array$/.test(name))) {
  count(globalThis, name, unlessView);
}

process.on('SIGUSR2', () => console.log(`copied ${copied} bytes`));
