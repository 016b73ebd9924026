// bench/console runs this. It times each page from the start of a fresh load until it is drawn.
import { openPage, visit } from "./browser.mjs";

const { CONSOLE_LINK: link, CONSOLE_RANGE: range } = process.env;
const rounds = 5;
const { browser, page } = await openPage();
page.setDefaultTimeout(600_000);
await visit(page, link);
const home = page.url().replace("overview", "");
const week = Math.floor(Date.now() / 1000) - 7 * 86400;
await visit(page, `${home}turns?tool=open_ticket&from=${week - 86400}&to=${week}`);
const turn = new URL(await page.locator("td.wide a").first().evaluate((a) => a.href)).hash.split("/").at(-1);
const { user, session, id } = Object.fromEntries(new URLSearchParams(turn.split("?")[1]));
const searched = ".foot:is(:has(button), :text-matches('That is all|No turn'))";

// A third value finds what shows that the page has finished, if it answers before that.
const pages = [
  ["Overview", `overview?range=${range}`],
  ["Overview, 6 hours", "overview?range=6h"],
  ["Skills", `skills?range=${range}`],
  ["One skill", `skill?name=logistics&range=${range}`],
  ["Graph", `graph?range=${range}`],
  ["Turns", `turns?range=${range}`],
  ["Turns: failed, with a word", `turns?range=${range}&status=error&q=耳机`, searched],
  ["Turns: one user's", `turns?range=${range}&user=${user}`, searched],
  ["Turns: a word that none has", `turns?range=${range}&q=zebra`, searched],
  ["One turn", turn],
  ["One turn, by its id", `turn?user=${user}&session=${session}&id=${id}`],
  ["Playground", "playground"],
  ["Inbox", "inbox"],
  ["Releases", "releases"],
  ["Review, 7 days", "review", "text=What goes wrong"],
];

const now = () => page.evaluate(() => new Promise((done) => requestAnimationFrame(() => done(Math.round(performance.now())))));
console.log("| Page | Median, ms | Slowest, ms | Finished, first load, ms |\n|---|---|---|---|");
for (const [name, address, finished] of pages) {
  const times = [];
  let end = "";
  for (let round = 0; round < rounds; round++) {
    await visit(page, home + address);
    times.push(await now());
    if (await page.getByText("cannot be shown").count()) throw new Error(await page.locator("main").innerText());
    if (finished && round === 0) end = await page.locator(finished).waitFor().then(now);
  }
  times.sort((a, b) => a - b);
  console.log(`| ${name} | ${times[rounds >> 1]} | ${times.at(-1)} | ${end} |`);
}
await browser.close();
