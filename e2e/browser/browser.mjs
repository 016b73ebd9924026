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

/** Runs steps on a page, and fails on a script's error, a breach of the page's policy, or a request to another site. */
export async function check(site, steps) {
  const { browser, page } = await openPage({ permissions: ["clipboard-read", "clipboard-write"] });
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (message) => message.type() === "error" && !message.text().startsWith("Failed to load resource") && faults.push(message.text()));
  page.on("request", (request) => (!request.url().startsWith(site) || request.url().includes(process.env.ADMIN_KEY)) && faults.push(request.url()));
  page.on("dialog", (dialog) => (dialog.type() === "confirm" ? dialog.accept() : faults.push(dialog.message())));
  try {
    await steps(page);
  } catch (error) {
    faults.push(error.stack, page.url(), await page.locator("body").innerText());
  }
  await browser.close();
  if (faults.length > 0) throw new Error(faults.join("\n"));
}

/** The things that a person does, in the words on the page. */
export const person = (page) => ({
  sees: (text, within = "main") => page.locator(within).getByText(text).first().waitFor(),
  presses: (name) => page.getByRole("button", { name, exact: true }).last().click(),
  async follows(name, within = "body") {
    const heading = await page.locator("h1").elementHandle();
    await page.locator(within).getByRole("link", { name }).first().click();
    await heading.waitForElementState("hidden");
  },
  async writes(label, text) {
    await page.getByLabel(label).fill(text);
    await page.getByRole("button", { name: "Send" }).click();
  },
});
