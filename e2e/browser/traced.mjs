// TestConsoleInABrowser runs this.
import assert from "node:assert/strict";
import { check, person, visit } from "./browser.mjs";

const { CONSOLE_LINK: link, HOSTILE: hostile, HOSTILE_NAME: hostileName } = process.env;
const site = new URL(link).origin;

await check(site, async (page) => {
  const { sees, presses, follows, writes } = person(page);
  const staysText = async (text = hostile) => {
    await sees(text);
    assert.equal(await page.locator("main :is(img, script, b)").count(), 0);
  };

  // The link signs in, and leaves nothing secret in the address.
  await visit(page, link);
  assert.equal(page.url(), `${site}/#/bot/overview`);
  assert.equal(await page.locator(".tile", { hasText: /^Turns\d/ }).locator("strong").innerText(), "1");
  assert.deepEqual(await page.evaluate(() => Chart.getChart(document.querySelector("canvas")).data.datasets[0].data.filter(Boolean)), [1]);
  assert.match((await page.request.get(site)).headers()["content-security-policy"], /^default-src 'none'; script-src 'self';.* trusted-types 'none'$/);
  await presses("Copy link");
  await sees("The link is copied", "#toast");
  assert.match(await page.evaluate(() => navigator.clipboard.readText()), /\/#\/bot\/overview\?to=\d+&from=\d+$/);

  // A chat, and that turn's trace.
  await follows("Playground");
  await writes("Message", "我的快递到哪了\nlookup {}");
  await sees("in Hangzhou", ".log");
  await sees("It is the agent's only skill");
  await sees("/ 1,200", ".layers");
  assert.equal(await page.locator(".bubble.customer p").getAttribute("lang"), "zh-Hans");
  await presses("Bad");
  await sees("The rating is stored", "#toast");
  await follows("Open the trace");
  await sees("lookup", ".waterfall");
  await page.locator("summary", { hasText: "main: execute" }).first().click();
  await sees("You are the orders skill.");
  await page.locator("summary", { hasText: "lookup" }).click();
  await sees('"number": 9007199254740993123');

  // A person takes over, answers, and hands back.
  await follows("Open the conversation");
  const desk = page.url();
  await page.getByLabel("Sign as").fill("小王");
  await presses("Take over");
  await sees("taken over by 小王");
  await writes("Reply to the customer", "您好，我来处理。");
  await sees("您好，我来处理。", ".bubble.operator");
  await follows("Playground", "nav");
  await sees("您好，我来处理。", ".bubble.operator");
  await writes("Message", "still there?");
  await sees("A person had the session");
  await follows("Inbox");
  await follows("still there?");
  await presses("Hand back");
  await sees("Nobody is waiting.");
  await follows("Playground", "nav");
  await writes("Message", "are you back?");
  await sees("echo: are you back?");

  // A refund's answer is lost, and the case cannot be closed until someone has settled it.
  await writes("Message", 'refund {"order":"1001"}');
  await presses("Approve");
  await follows("Open the case");
  assert.equal(page.url(), desk);
  await sees("Did refund take effect?");
  assert.ok(await page.getByRole("button", { name: "Hand back" }).isDisabled());
  await presses("It took effect");
  await presses("Hand back");
  await sees("with the bot");

  // A hostile customer, on each page that shows their words or their name.
  await follows("Turns", "nav");
  await page.getByLabel("Search").fill(hostile);
  await presses("Search");
  await page.locator("tbody tr").nth(1).waitFor({ state: "detached" });
  await staysText();
  await follows(hostile);
  await staysText(hostileName);
  await follows("Open the conversation");
  await staysText();
  await presses("Take over");
  await sees(hostileName, ".cases");
  await writes("Reply to the customer", hostile);
  await sees(hostile, ".bubble.operator");
  await staysText();
  await follows("Skills");
  await follows("orders");
  await sees("broken: not found");
  await staysText();
  await follows("Review");
  await staysText();
  await follows("Graph");
  await sees("Where conversations start");

  await follows("Releases");
  await staysText();
  await sees("5% of users");
  await presses("Roll back the canary");
  await sees("rolled back", "table");
  await sees("100% of users");
});
