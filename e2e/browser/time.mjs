// bench/console runs this. It times each page from a click in the open console, and from a fresh load, until it is drawn.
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
  ["One skill", `skill?name=logistics&range=${range}`, ".failure:last-child .example >> nth=0"],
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

const now = () => page.evaluate(() => new Promise((done) => requestAnimationFrame(() => done(performance.now()))));

const click = (address) => page.evaluate((address) => new Promise((done) => {
  const start = performance.now();
  new MutationObserver(() => requestAnimationFrame(() => setTimeout(() => done([start, performance.now()])))).observe(document.querySelector("main"), { childList: true });
  location.href = address;
}), address);

console.log("| Page | Median, ms | Slowest | Fresh load | Finished |\n|---|---|---|---|---|");
for (const [name, address, finished] of pages) {
  const [clicks, loads] = [[], []];
  let end = "";
  for (let round = 0; round < rounds; round++) {
    await visit(page, `${home}nothing`);
    const [start, drawn] = await click(home + address);
    clicks.push(drawn - start);
    if (await page.getByText("cannot be shown").count()) throw new Error(await page.locator("main").innerText());
    if (finished && round === 0) end = Math.round((await page.locator(finished).waitFor().then(now)) - start);
    await visit(page, home + address);
    loads.push(await now());
  }
  const [a, b] = [clicks, loads].map((times) => times.map(Math.round).sort((x, y) => x - y));
  console.log(`| ${name} | ${a[rounds >> 1]} | ${a.at(-1)} | ${b[rounds >> 1]} | ${end} |`);
}
await browser.close();
