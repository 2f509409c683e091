import fc from 'fast-check';
import { expect, it } from 'vitest';
import { isForm, readForm, writeMultipart } from './form.js';

const message = (type, body) => ({ headers: { 'content-type': type }, body: Buffer.from(body) });
const urlEncoded = (text) => readForm(message('application/x-www-form-urlencoded', text));

it('knows forms by their media type', () => {
  expect(['Multipart/Form-Data; boundary=x', 'text/csv', undefined].map(isForm)).toEqual([true, false, false]);
});

it("reads fetch's multipart", async () => {
  const form = new FormData();
  form.append('né', 'é');
  form.append('data', new Blob([Uint8Array.of(0xff, 0)], { type: 'image/png' }), 'a.png');
  const sent = new Response(form);
  expect(await readForm(message(sent.headers.get('content-type'), await sent.arrayBuffer()))).toEqual([
    { name: 'né', body: Buffer.from('é') },
    { name: 'data', body: Buffer.of(0xff, 0), mediaType: 'image/png', filename: 'a.png' },
  ]);
});

it('reads back any bytes that it writes', async () => {
  const body = fc.array(fc.constantFrom(13, 10, 45, 0, 255)).map((bytes) => Buffer.from(bytes));
  const parts = fc.array(fc.record({ name: fc.constantFrom('a', 'é b', 'a\\b'), body }));
  const property = fc.asyncProperty(parts, async (sent) => {
    expect(await readForm(writeMultipart(sent))).toEqual(sent);
  });
  await fc.assert(property, { seed: 1, numRuns: 300 });
});

it('keeps a name inside its header', async () => {
  const parts = await readForm(writeMultipart([{ name: 'a"\r\nContent-Type: x/y', body: Buffer.of(1) }]));
  expect(parts).toEqual([{ name: 'a%22%0D%0AContent-Type: x/y', body: Buffer.of(1) }]);
});

it('refuses a multipart body wherever it is cut', async () => {
  const { headers, body } = writeMultipart(['a', 'b'].map((name) => ({ name, body: Buffer.from('value') })));
  for (let length = 0; length < body.length - 2; length++) {
    await expect(readForm({ headers, body: body.subarray(0, length) })).rejects.toMatchObject({ status: 400 });
  }
  await expect(readForm(message('multipart/form-data', body))).rejects.toThrow('needs a boundary');
});

it('answers whichever byte of a multipart body is damaged', async () => {
  const { headers, body } = writeMultipart(['a', 'b'].map((name) => ({ name, body: Buffer.from('value') })));
  for (let at = 0; at < body.length; at++) {
    const outcome = await readForm({ headers, body: Buffer.from(body).fill('?', at, at + 1) }).catch((error) => error);
    expect(Array.isArray(outcome) || outcome.status === 400).toBe(true);
  }
});

it('reads URL-encoded bytes unchanged', async () => {
  expect(await urlEncoded('a+%C3%A9=%ff%00+=&&flag&p=5%')).toEqual([
    { name: 'a é', body: Buffer.of(0xff, 0, 0x20, 0x3d) },
    { name: 'flag', body: Buffer.alloc(0) },
    { name: 'p', body: Buffer.from('5%') },
  ]);
});

it('limits the number of parts', async () => {
  const many = writeMultipart(Array(1001).fill({ name: 'a', body: Buffer.of(1) }));
  await expect(readForm(many)).rejects.toMatchObject({ status: 413 });
  await expect(urlEncoded('a=1&'.repeat(1001))).rejects.toMatchObject({ status: 413 });
});
