import { expect, test } from 'vitest';
import { newRequestId } from './request-id.js';

test('request ids are distinct UUIDs of version 4, with every free digit in use', () => {
  const ids = Array.from({ length: 2000 }, newRequestId);
  expect(ids.filter((id) => !/^[\da-f]{8}-[\da-f]{4}-4[\da-f]{3}-[89ab][\da-f]{3}-[\da-f]{12}$/.test(id))).toEqual([]);
  expect(new Set(ids).size).toBe(ids.length);
  const digitsAt = Array.from(ids[0], (_, at) => new Set(ids.map((id) => id[at])).size);
  expect(digitsAt.filter((count) => count === 16)).toHaveLength(30);
});
