// Each row's best class, and its score.

export const inputs = [{ name: 'scores', datatype: 'FP64', shape: [-1, -1] }];
export const outputs = [
  { name: 'label', datatype: 'INT64', shape: [-1], rowAxis: 0 },
  { name: 'confidence', datatype: 'FP64', shape: [-1], rowAxis: 0 },
];

export default function infer({ scores: { shape, data } }) {
  const [count, classes] = shape;
  const rows = Array.from({ length: count }, (_, row) => data.subarray(row * classes, (row + 1) * classes));
  const confidence = rows.map((row) => Math.max(...row));
  return { label: rows.map((row, at) => row.indexOf(confidence[at])), confidence };
}
