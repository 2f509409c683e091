import { expect, test } from 'vitest';
import type { Tensor } from '../../core/tensor.js';
import { labelMaps, parseLabels } from './ranking.js';

test.each(['[PAD]\ncat\n', '[PAD]\r\ncat\r\n\r\n', '[PAD]\r cat', '["[PAD]","cat"]', '{"1":"cat","0":["n0","[PAD]"]}'])(
  'reads the labels %j',
  (text) => expect(parseLabels(text)).toEqual(['[PAD]', 'cat']),
);

test.each(["{0: 'cat',\n 1: 'dog'}", "['cat', 'dog']"])('refuses the Python in %j', (text) => {
  expect(() => parseLabels(text)).toThrow('JSON');
});

test('a blank line is a class with no name', () => {
  expect(parseLabels('cat\n\ndog')).toEqual(['cat', undefined, 'dog']);
});

test('more labels than scores are refused, since every name may be off by one', () => {
  const scores: Tensor = { name: 'y', datatype: 'FP32', shape: [1, 2], data: Float32Array.of(0.25, 0.75) };
  expect(String(labelMaps(scores, 1, { labels: ['cat', 'dog'] }).data[0])).toBe('{"dog":0.75}');
  expect(() => labelMaps(scores, 1, { labels: ['background', 'cat', 'dog'] })).toThrow('name 3 classes');
});
