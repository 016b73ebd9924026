import { bubble } from "../chat.js";
import { badge, button, card, fields, fill, h, json, said, select, table, tableRows } from "../dom.js";
import { count, duration, minute, moment, words } from "../format.js";
import { calls, layers, outcome, waterfall, why } from "../trace.js";

const pageSize = 50;

// Filters that other pages link with, which have no control of their own.
const chips = ["user", "session", "version", "release", "error_class", "route_method", "previous_skill", "tool", "tool_error", "repeated", "bot"];

function filters(place, skills) {
  const change = (name, value) => place.go("turns", { ...place.query, [name]: value });
  const choice = (name, any, options) => {
    const chosen = place.query[name];
    if (chosen !== undefined && !options.some(([value]) => value === chosen)) options.push([chosen, chosen]);
    return select({ "aria-label": any, onchange: ({ target }) => change(name, target.selectedIndex ? target.value : undefined) }, [["*", any], ...options], chosen);
  };
  const text = h("input", { type: "search", value: place.query.q, placeholder: "Words, or a turn's id or user", "aria-label": "Search" });
  const onsubmit = (event) => {
    event.preventDefault();
    change("q", text.value.trim() || undefined);
  };
  place.whenShown(() => place.query.q && text.focus());
  return h("form.filters", { onsubmit }, text, h("button.primary", "Search"),
    choice("skill", "Any skill", [...skills.map(({ name }) => [name, name]), ["", "no skill"]]),
    choice("status", "Any status", ["ok", "needs_confirmation", "handoff", "error"].map((status) => [status, words(status)])),
    choice("rating", "Any rating", [["up", "thumbs up"], ["down", "thumbs down"]]),
    choice("slower", "Any latency", [500, 1000, 3000, 10000].map((ms) => [String(ms), `over ${duration(ms)}`])),
    chips.filter((name) => name in place.query).map((name) =>
      button([name === "bot" ? "the bot's own" : words(name), place.query[name] && [": ", said(place.query[name])], " ×"], () => change(name, undefined), "chip")));
}

export async function turns(place) {
  const columns = [
    ["Time", (hit) => place.turnLink(hit, moment(hit.time)), "nowrap"],
    ["User", (hit) => place.link("turns", { user: hit.user }, said(hit.user)), "user"],
    ["Text and reply", (hit) => place.turnLink(hit, said(hit.text || "(a confirmation)", "span.line"), said(hit.problem || hit.reply, "span.line.note")), "wide"],
    ["Skill", (hit) => hit.skill && [place.skillLink(hit.skill), " ", h("span.note", hit.version)], "nowrap"],
    ["Status", (hit) => (hit.route_method === "held" ? badge("with a person") : badge(hit.status)), "nowrap"],
    ["Latency", (hit) => duration(hit.latency_ms), "number"],
    ["Tokens", (hit) => count(hit.tokens), "number"],
  ];
  const [first, declared] = await Promise.all([place.data("turns", place.query), place.data("declared")]);
  const list = table(columns, []);
  const [rows, foot] = [list.querySelector("tbody"), h("p.foot", { role: "status" })];
  // The server answers a slow search in pieces, so it is asked again until a page is full.
  const add = async ({ hits, next }, wanted) => {
    rows.append(...tableRows(columns, hits));
    list.hidden = rows.children.length === 0;
    if (!next) return void fill(foot, list.hidden ? "No turn matches. Try a longer time, or fewer filters. Masked numbers and addresses cannot be searched for." : "That is all in this time.");
    const more = async (wanted) => add(await place.data("turns", { ...place.query, before: next.time, before_input: next.input }), wanted);
    const offer = (note) => fill(foot, note, button("Show more", () => more(pageSize)));
    if (hits.length >= wanted) return void offer();
    fill(foot, `Searching before ${minute(next.time)}…`);
    await more(wanted - hits.length).catch((error) => offer(`${error.message} `));
  };
  add(first, pageSize);
  return [filters(place, declared.skills), h("section.card", list, foot)];
}

export async function turn(place) {
  const { user, session, id, at } = place.query;
  const trace = await place.data("turn", { user, session, id, at });
  return [
    h(".grid.two",
      card("Exchange", moment(trace.received),
        h(".log", trace.text && bubble("customer", trace.text), trace.reply && bubble(trace.operator ? "operator" : "bot", trace.reply)), fields(outcome(trace))),
      card("Whose turn", place.link("inbox", { user, session }, "Open the conversation"), fields([
        ["User", place.link("turns", { user, range: "90d" }, said(user))],
        ["Session", [said(session), trace.turn > 0 && `, turn ${trace.turn}`]],
        ["Id", [said(id), trace.reused && h("span.note", " · the latest of several with this id")]],
        ["Language", trace.language],
        ["Operator", trace.operator && said(trace.operator)],
        ["Release", trace.release && h("code", trace.release)],
        ["Trace id", trace.trace_id && h("code", trace.trace_id)],
        ["Metadata", trace.metadata && json(trace.metadata)],
      ]))),
    waterfall(trace), h(".grid.two", why(place, trace), layers(trace)), calls(trace),
  ];
}
