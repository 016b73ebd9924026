import { chromium } from "playwright-core";

/** Opens a page in the Chromium that CHROMIUM names, kept from its own errands on the network. */
export async function openPage(options) {
  const browser = await chromium.launch({ executablePath: process.env.CHROMIUM, args: ["--disable-gpu", "--disable-quic"] });
  const context = await browser.newContext({ viewport: { width: 1440, height: 900 }, ...options });
  context.setDefaultTimeout(90_000);
  return { browser, page: await context.newPage() };
}

/** Loads an address afresh, and returns once the console has drawn it. */
export async function visit(page, address) {
  await page.goto("about:blank");
  await page.goto(address);
  await page.locator('main[aria-busy="false"]').waitFor();
}
