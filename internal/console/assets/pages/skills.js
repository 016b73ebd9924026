import { chart, outcomes, palette, percentiles, timeline } from "../charts.js";
import { badge, card, fill, h, meter, quiet, said, table } from "../dom.js";
import { ago, count, duration, percent, skillName, words } from "../format.js";
import { column, group, groups, metrics as m, ofKind, selection, tile } from "../metrics.js";
import { seconds } from "../place.js";
import { methods } from "../trace.js";
import { noTurns, toolTable } from "./overview.js";

const newestFirst = ([a], [b]) => b.localeCompare(a, "en", { numeric: true });

const figureColumns = (all) => [
  column(m.turns),
  ["Selection", (g) => h(".share", meter(g.turn.count / all), percent(g.turn.count / all)), "number", selection(all).hint],
  column(m.success), column(m.handoffs), column(m.p95, "p95"), column(m.turnTokens), column(m.turnCost), column(m.firstTime), column(m.recovery), column(m.liked),
];

/** Gives a chart's lines for a metric, one for each value of a key. */
function linesBy(page, key, values, metric, label = (value) => value) {
  return values.map((value, i) => {
    const own = timeline(page, page.series.filter((f) => f[key] === value)).groups;
    return [label(value), palette[i % palette.length], (_, step) => metric.value(own[step])];
  });
}

export async function skills(place) {
  const [page, declared] = await Promise.all([place.data("skills"), place.data("declared")]);
  const figures = groups(page.skills, (f) => f.skill);
  const all = ofKind(page.skills, "turn").reduce((sum, f) => sum + f.count, 0);
  const names = new Set([...ofKind(page.skills, "turn").map((f) => f.skill), ...declared.skills.map((s) => s.name)]);
  const versionsOf = Map.groupBy(page.versions ?? [], (f) => f.skill);
  const rows = [...names].flatMap((name) => {
    const versions = [...groups(versionsOf.get(name), (f) => f.version)].filter(([, g]) => g.turn.count).sort(newestFirst);
    const only = versions.length > 1 ? "" : (versions[0]?.[0] ?? declared.skills.find((s) => s.name === name)?.version);
    return [
      { ...(figures.get(name) ?? group([])), label: [h("strong", place.skillLink(name)), " ", h("span.note", only)] },
      ...(versions.length > 1 ? versions.map(([version, g]) => ({ ...g, label: h("span.version", version || "no version") })) : []),
    ];
  });
  const charted = [...names].filter((name) => page.series?.some((f) => f.skill === name));
  const over = (metric, more) => chart(place, timeline(page, []), { title: metric.name, show: metric.show, lines: linesBy(page, "skill", charted, metric, skillName), ...more });
  return [
    all ? h(".grid.two", over(m.turns, { bars: true, note: "of the busiest skills" }), over(m.success)) : noTurns(place),
    card("Each skill and version", null, table([["Skill", (row) => row.label, "nowrap"], ...figureColumns(all)], rows)),
  ];
}

function failure(place, name, f, since) {
  const isTool = f.kind === "tool";
  const filter = isTool ? { tool: f.name, tool_error: f.detail } : { status: f.name, error_class: f.detail, bot: "" };
  const examples = h(".examples", { "aria-busy": "true" });
  // Looking only just before its last time makes a rare failure no dearer than a common one.
  const to = seconds(f.latest) + 1;
  place.data("turns", { skill: name, version: f.version, ...filter, from: Math.max(to - 3 * 3600, seconds(since)), to }).then(
    ({ hits }) => [...Map.groupBy(hits, (hit) => hit.text).values()].slice(0, 3).map(([hit]) =>
      h(".example", place.turnLink(hit, said(hit.text || "(a confirmation)")), said(hit.problem || hit.reply, "span.note"))),
    (error) => quiet(error.message),
  ).then((found) => fill(examples, found).removeAttribute("aria-busy"));
  return h(".failure",
    h("header", isTool ? [badge("tool call", "bad"), h("strong", `${f.name || "a refused call"}: ${words(f.detail)}`)] : [badge(f.name), h("strong", words(f.detail) || "passed to a person")],
      h("span.note", `${f.version && `${f.version} · `}last ${ago(f.latest)}`),
      place.link("turns", { skill: name, version: f.version, ...filter }, f.count === 1 ? "once" : `${count(f.count)} times`)),
    examples);
}

export async function skill(place) {
  const name = place.query.name ?? "";
  const [page, declared] = await Promise.all([place.data("skill", { name }), place.data("declared")]);
  const about = declared.skills.find((s) => s.name === name);
  const [totals, all] = [group(page.totals), group(page.all).turn.count];
  place.title = skillName(name);
  const intro = h("p.intro",
    about ? [said(about.description), " ", badge(`runs ${about.version}`, "info"), " ", badge(about.layer), " ", about.owner && badge(`owner: ${about.owner}`), " "]
      : name ? "The running release has no skill of this name. " : "Turns that were out of scope or unclear, or that failed before a skill was chosen. ",
    place.link("turns", { skill: name, bot: "" }, "See its turns"));
  if (!totals.turn.count && !totals.tool.count) return [intro, noTurns(place)];
  const versions = [...groups(page.versions, (f) => f.version)].filter(([, g]) => g.turn.count).sort(newestFirst);
  const steps = timeline(page, page.overall);
  const filter = { skill: name, bot: "" };
  const byVersion = (metric) => ({ title: metric.name, note: "by version", show: metric.show, lines: linesBy(page, "version", versions.slice(0, palette.length).map(([v]) => v), metric) });
  return [
    intro,
    h(".tiles", [m.turns, selection(all), m.success, m.turnTokens, m.recovery].map((metric) => tile(metric, totals))),
    h(".grid", [{ title: "Turns", show: count, lines: outcomes, bars: true }, byVersion(m.success), { title: "Latency", show: duration, lines: percentiles("latency") }]
      .map((spec) => chart(place, steps, { ...spec, filter }))),
    card("Versions", null, table([
      ["Version", (row) => place.link("turns", { ...filter, version: row.version }, row.version || "none")], ...figureColumns(all),
    ], versions.map(([version, g]) => ({ ...g, version })))),
    card("Commonest failures", "with their latest examples", page.failures?.length ? page.failures.map((f) => failure(place, name, f, page.from)) : quiet("Nothing went wrong in this time.")),
    h(".grid.two", card("Tools", null, toolTable(place, page.names, { skill: name })), card("How it was chosen", null, table([
      ["Method", (f) => place.link("turns", { skill: name, route_method: f.detail }, methods[f.detail] ?? (f.detail || "It was not routed"))],
      ["Share", (f) => h(".share", meter(f.count / totals.turn.count), percent(f.count / totals.turn.count)), "number"],
    ], ofKind(page.details, "route")))),
  ];
}
