// TestConsoleWithoutClickHouse runs this.
import assert from "node:assert/strict";
import { check, person, visit } from "./browser.mjs";

const { ADMIN_KEY: key, CONSOLE_LINK: link, HOSTILE: hostile } = process.env;
const site = new URL(link).origin;

await check(site, async (page) => {
  const { sees, presses, follows, writes } = person(page);

  // A shared link asks for the key, and then shows its page.
  await visit(page, `${site}/#/bot/graph?range=7d`);
  await page.getByLabel("Admin key").fill("wrong");
  await presses("Sign in");
  await sees("That is not the admin key.");
  await page.getByLabel("Admin key").fill(key);
  await presses("Sign in");
  await sees("Graph", "h1");
  await sees("This server runs with --clickhouse off.");
  assert.ok(!(await page.evaluate(() => JSON.stringify(localStorage) + document.cookie)).includes(key));

  await follows("playground", "main");
  await presses("hello there");
  await page.locator(".bubble.chosen", { hasText: "echo: hello there" }).waitFor();
  await writes("Message", hostile);
  await sees(`echo: ${hostile}`);
  await page.locator(".bubble.chosen", { hasText: hostile }).waitFor();
  await follows("Open the trace");
  await sees("Waterfall");

  await page.goto(`${site}/#/nobody/overview`);
  await sees("There is no such agent");

  // A copy of a pass that was signed out leads back to the form.
  await visit(page, `${site}/#/bot/inbox`);
  const pass = await page.evaluate(() => localStorage.getItem("skillbus.pass"));
  await presses("Sign out");
  await page.getByLabel("Admin key").waitFor();
  await page.evaluate((copy) => localStorage.setItem("skillbus.pass", copy), pass);
  await visit(page, `${site}/#/bot/inbox`);
  await page.getByLabel("Admin key").waitFor();
});
