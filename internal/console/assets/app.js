// The frame around the pages: signing in, the menu, the choice of time, and showing the page that the address names.
import { request, signedIn, signIn, signOut } from "./api.js";
import { button, empty, fill, h, select, toast } from "./dom.js";
import { minute } from "./format.js";
import { graph } from "./pages/graph.js";
import { inbox } from "./pages/inbox.js";
import { overview } from "./pages/overview.js";
import { playground } from "./pages/playground.js";
import { releases } from "./pages/releases.js";
import { review } from "./pages/review.js";
import { signInForm } from "./pages/signin.js";
import { skill, skills } from "./pages/skills.js";
import { turn, turns } from "./pages/turns.js";
import { Place, seconds } from "./place.js";

// A page that is "under" another is not in the menu. A timed one has a choice of time, and one with "renew" is shown anew that often.
const pages = new Map(Object.entries({
  overview: { title: "Overview", show: overview, timed: true, renew: 30e3 },
  playground: { title: "Playground", show: playground },
  skills: { title: "Skills", show: skills, timed: true, renew: 30e3 },
  skill: { title: "Skill", show: skill, timed: true, under: "skills" },
  turns: { title: "Turns", show: turns, timed: true },
  turn: { title: "Turn", show: turn, under: "turns" },
  graph: { title: "Graph", show: graph, timed: true },
  inbox: { title: "Inbox", show: inbox },
  releases: { title: "Releases", show: releases, renew: 10e3 },
  review: { title: "Review", show: review },
}));

const ranges = ["1h", "6h", "24h", "7d", "30d", "90d"];
const [nav, main] = ["nav", "main"].map((tag) => document.querySelector(tag));
const openCases = h("span.count");
let agents = [];
let shown, coming;

function menu(place, page) {
  const onchange = ({ target }) => {
    place.agent = target.value;
    place.go(page.under ?? place.page);
  };
  return [
    h(".brand", h("img", { src: "assets/icon.svg", alt: "" }), "skillbus"),
    agents.length > 0 && select({ "aria-label": "Agent", onchange }, agents.map((name) => [name, name]), place.agent),
    agents.length > 0 && [...pages].filter(([, { under }]) => !under).map(([name, { title }]) =>
      h("a", { href: place.href(name), "aria-current": name === (page.under ?? place.page) && "page" }, title, name === "inbox" && openCases)),
    button("Sign out", signOut, "plain"),
  ];
}

function timeChoice(place) {
  const { range = "24h", from, to, ...rest } = place.query;
  const fixed = Number(from) > 0 && Number(to) > 0 && Math.max(from, to) < 2 ** 32;
  return h(".segments", { role: "group", "aria-label": "Time" },
    fixed && h("a", { "aria-current": "true" }, `${minute(from * 1000)} – ${minute(to * 1000)}`),
    ranges.map((name) => h("a", { href: place.href(place.page, { ...rest, range: name }), "aria-current": !fixed && name === range && "true" }, name)));
}

/** Copies the page's address with its time fixed, so that a colleague sees tomorrow what is seen now. */
async function copyLink(place, page) {
  const { range = "24h", ...query } = place.query;
  if (page.timed && !query.from) {
    query.to = seconds(Date.now());
    query.from = query.to - Number.parseInt(range, 10) * { m: 60, h: 3600, d: 86400 }[range.at(-1)];
  }
  const address = new URL(place.href(place.page, query), location.href).href;
  if (!navigator.clipboard) return void prompt("Copy this link", address); // plain HTTP has no clipboard
  await navigator.clipboard.writeText(address);
  toast("The link is copied. It holds no key.");
}

function trouble(place, error) {
  if ([undefined, "unavailable", "no_traces"].includes(error.reason)) place.every(3000, show);
  if (error.reason !== "no_traces") return empty("This page cannot be shown", error.message, h("a", { href: "#/" }, "Go to the overview"));
  return empty("No traces to show", `${error.message[0].toUpperCase()}${error.message.slice(1)}.`,
    "This page reads ClickHouse. Turns wait in their stream meanwhile, and appear here once a tracer can store them.",
    ["The ", place.link("playground", {}, "playground"), " and the ", place.link("inbox", {}, "inbox"), " work without it."]);
}

async function countCases(place) {
  const { cases } = await place.get("v1/cases", { agent: place.agent });
  fill(openCases, cases.length || null);
}

async function compose(place) {
  // The list is renewed behind the page, which waits for it only if it lacks the agent.
  const listed = request("v1/agents").then((answer) => (agents = answer.agents.map(({ name }) => name)));
  await (agents.includes(place.agent) ? void listed.catch(() => {}) : listed);
  if (agents.length > 0 && !(place.agent && place.page)) {
    Object.assign(place, { agent: place.agent || agents[0], page: "overview" });
    place.remember(place.query);
  }
  const page = pages.get(place.page) ?? {};
  const frame = { menu: menu(place, page), title: page.title };
  if (agents.length === 0) {
    place.every(3000, show);
    return { ...frame, body: empty("No agent is published yet", ["Publish one with ", h("code", "skillbus publish AGENT_DIR"), ", or try ", h("code", "skillbus demo"), "."]) };
  }
  if (!page.show || !agents.includes(place.agent)) {
    return { ...frame, body: empty(page.show ? "There is no such agent" : "There is no such page", h("a", { href: "#/" }, "Go to the overview")) };
  }
  countCases(place).catch(() => {});
  place.every(5000, () => countCases(place));
  if (page.renew && !place.query.from) place.every(page.renew, async () => getSelection().isCollapsed && show());
  const body = await page.show(place).catch((error) => trouble(place, error));
  const title = place.title ?? page.title;
  return { ...frame, title, body: [h("header.top", h("h1", title), page.timed ? timeChoice(place) : place.controls, button("Copy link", () => copyLink(place, page))), body] };
}

/** Keeps the old page in view until the new one is ready, so that nothing flickers. */
async function show() {
  if (coming !== shown) coming.end();
  const ticket = location.hash.match(/^#ticket=(.+)/)?.[1];
  if (ticket) {
    history.replaceState(null, "", "#/");
    await signIn(ticket).catch(() => signedIn() || toast("That link has been used, or is too old. “skillbus console” prints another.", "bad"));
  }
  const place = (coming = new Place(location.hash));
  place.renew = show;
  const { menu, title, body } = signedIn() ? await compose(place).catch((error) => ({ body: trouble(place, error) })) : { body: signInForm(show) };
  if (place !== coming) return;
  shown?.end();
  shown = place;
  document.title = [title, place.agent, "skillbus"].filter(Boolean).join(" · ");
  if (menu || !signedIn()) fill(nav, menu);
  fill(main, body).setAttribute("aria-busy", "false");
  place.begin();
}

addEventListener("hashchange", async () => {
  main.setAttribute("aria-busy", "true");
  await show();
  scrollTo(0, 0);
});
addEventListener("signedout", show);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => main.querySelector("canvas") && show());
Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
show();
