import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { type Browser, chromium } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';

const OFFLINE = [
  '--disable-gpu',
  '--disable-quic',
  '--no-first-run',
  '--disable-background-networking',
  '--disable-component-update',
  '--disable-sync',
];
export const eventually = (read) => expect.poll(read, { timeout: 30_000 });

let browser: Browser;
beforeAll(async () => {
  const onPath = process.env.PATH.split(delimiter).map((folder) => join(folder, 'chromium'));
  const executablePath = process.env.CHROMIUM ?? onPath.find(existsSync);
  if (!executablePath) throw new Error('put chromium on PATH, or set CHROMIUM to a browser');
  browser = await chromium.launch({ executablePath, args: OFFLINE });
});
afterAll(() => browser?.close());

/** The console at a base URL. The test fails if the page throws, breaks its policy or reaches outside that URL. */
export async function open(base, options = {}) {
  const page = await browser.newPage(options);
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.message));
  page.on('console', (line) => /Content.Security|Trusted/i.test(line.text()) && faults.push(line.text()));
  page.on(
    'request',
    (request) => /^blob:/.test(request.url()) || request.url().startsWith(base) || faults.push(request.url()),
  );
  onTestFinished(async () => {
    await page.close();
    expect(faults).toEqual([]);
  });
  await page.goto(`${base}/ui`);
  return page;
}

export async function send(page) {
  await page.getByRole('button', { name: 'Send' }).click();
  await page.locator('button.primary:not([aria-disabled])').waitFor();
  return page.locator('.outputs').innerText();
}

export const labelsOf = (page) => page.locator('.bars li > span:first-child').allInnerTexts();

/** The card under this heading. */
export const cardOf = (page, title) => page.locator('.card', { has: page.getByRole('heading', { name: title }) });

/** The cells of a card's rows. */
export const rowsOf = async (card) => (await card.locator('tr').allInnerTexts()).map((row) => row.split('\t'));

export async function visit(page, name) {
  await page.locator(`nav a[href="#model=${name}"]`).click();
  await page.getByRole('heading', { name, exact: true, level: 1 }).waitFor();
}
