import { expect, test } from 'vitest';
import { Recent } from './recent.js';

test('the latest key follows every change, and the least recently used goes first', () => {
  const recent = new Recent(2);
  expect(recent.get('a')).toBeUndefined();
  const [a, b] = [recent.set('a', {}), recent.set('b', {})];
  expect(recent.get('b')).toBe(b);
  expect(recent.get('a')).toBe(a);
  const c = recent.set('c', {});
  expect([recent.get('b'), recent.get('a')]).toEqual([undefined, a]);
  recent.set('a', undefined);
  expect(recent.get('a')).toBeUndefined();
  expect(recent.get('c')).toBe(c);
  recent.clear();
  expect(recent.get('c')).toBeUndefined();
});
