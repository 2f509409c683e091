// Crops each box to 8 by 8 cells, has the model `digit` classify them all, and joins the digits of each picture.

export const inputs = [
  { name: 'image', datatype: 'UINT8', shape: [-1, -1, -1, 1] },
  { name: 'boxes', datatype: 'INT32', shape: [-1, 5] },
];
export const outputs = [{ name: 'text', datatype: 'BYTES', shape: [-1], rowAxis: 0 }];

const SIDE = 8;

/** The ink at the middle of each cell, from 0 to 1, in a square that is as high as the box. */
function crop({ shape: [, height, width], data }, [picture, left, top, boxWidth, size]) {
  return Array.from({ length: SIDE * SIDE }, (_, cell) => {
    const x = Math.floor(left + (boxWidth - size) / 2 + (((cell % SIDE) + 0.5) * size) / SIDE);
    const y = Math.floor(top + ((Math.floor(cell / SIDE) + 0.5) * size) / SIDE);
    return x < left || x >= left + boxWidth ? 0 : 1 - data[(picture * height + y) * width + x] / 255;
  });
}

/** @type {import('tensorgate').ModuleFunction} */
export default async function infer({ image, boxes }, context) {
  const found = Array.from({ length: boxes.shape[0] }, (_, at) => boxes.data.subarray(5 * at, 5 * at + 5));
  const text = Array(image.shape[0]).fill('');
  if (found.length === 0) return { text };
  const { label } = await context.call('digit', { pixels: found.map((box) => crop(image, box)) });
  for (const [at, [picture]] of found.entries()) text[picture] += label.data[at];
  return { text };
}
