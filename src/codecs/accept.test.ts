import { expect, it } from 'vitest';
import { chooseMediaType } from './accept.js';

const offered = ['application/json', 'text/csv', 'tensor/npz'];

it.each([
  [undefined, 'application/json'],
  ['', 'application/json'],
  ['*/*', 'application/json'],
  ['Tensor/*', 'tensor/npz'],
  ['text/csv; charset=utf-8', 'text/csv'],
  ['application/json;q=0.2, text/csv;charset=utf-8;q=0.9', 'text/csv'],
  ['application/json;q=0, */*', 'text/csv'],
])('answers %j with %s', (accept, chosen) => {
  expect(chooseMediaType(accept, offered)).toBe(chosen);
});

it('lists the offers when none is acceptable', () => {
  expect(() => chooseMediaType('image/png', offered)).toThrow(
    expect.objectContaining({ status: 415, message: expect.stringContaining(offered.join(', ')) }),
  );
});
