// Finds the marks in a line: each run of columns that have ink. A box is [picture, left, top, width, height].

export const inputs = [{ name: 'image', datatype: 'UINT8', shape: [-1, -1, -1, 1] }];
export const outputs = [{ name: 'boxes', datatype: 'INT32', shape: [-1, 5], rowAxis: 'none' }];

const PAPER = 240;

export default function infer({ image: { shape, data } }) {
  const [count, height, width] = shape;
  const rows = [...Array(height).keys()];
  const boxes = [];
  for (let picture = 0; picture < count; picture++) {
    let run = [];
    for (let x = 0; x <= width; x++) {
      const inked = x < width ? rows.filter((y) => data[(picture * height + y) * width + x] < PAPER) : [];
      if (inked.length > 0) run.push([inked[0], inked.at(-1)]);
      else if (run.length > 0) {
        const [top, bottom] = [Math.min(...run.flat()), Math.max(...run.flat())];
        boxes.push([picture, x - run.length, top, run.length, bottom - top + 1]);
        run = [];
      }
    }
  }
  return { boxes };
}
