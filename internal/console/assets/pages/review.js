import { badge, card, empty, fill, h, quiet, said, table } from "../dom.js";
import { count, day, percent } from "../format.js";

const periods = ["1", "7", "30"];

function proposal(place, p, range) {
  const tone = (line) => (/^(\+\+\+|---|@@)/.test(line) ? "note" : { "+": "good", "-": "bad" }[line[0]] ?? "");
  return h("details.call", h("summary", badge(p.kind, "info"), h("strong", place.skillLink(p.skill)), said(p.text), said(`${p.why} · ${count(p.users)} users`, "span.note")),
    h("h3", "To write it, if the evals pass: ", h("code", `skillbus review AGENT_DIR --since ${range} --accept ${p.id}`)),
    h("pre", p.diff.trimEnd().split("\n").map((line) => said(`${line}\n`, `span.${tone(line)}`))));
}

function findings(place, report, range) {
  const list = (title, note, rows, columns, none) => card(title, note, rows.length ? table(columns, rows) : quiet(none));
  const seen = [["Users", (row) => count(row.users), "number"], ["Turns", (row) => count(row.turns), "number"], ["", (row) => place.link("turns", { q: row.turn, range }, "Latest"), "number"]];
  if (!report.turns) return empty("No turns to review", "A review finds what fails, what no skill takes and what nobody uses. Choose a longer time, or come back once customers have written.");
  return [
    card("Proposed changes", `from ${count(report.turns)} turns`,
      report.proposals.length ? report.proposals.map((p) => proposal(place, p, range)) : quiet("The traces suggest no change to the skills' files.")),
    list("What goes wrong", "each skill's three commonest causes", report.failures,
      [["Skill", (f) => place.skillLink(f.skill), "nowrap"], ["Cause", (f) => f.cause, "nowrap"], ["Example", (f) => said(f.example, "span.note")], ...seen], "Nothing went wrong."),
    h(".grid.two",
      list("What no skill takes", "ideas for new skills or triggers", report.untaken, [["Text", (u) => said(u.text)], ["Route", (u) => badge(u.route)], ...seen], "A skill took every turn."),
      list("Common sequences", "candidates for a composed skill", report.chains, [["Steps", (c) => [c.steps.join(" → "), c.skill && h("span.note", ` in ${c.skill}`)]], ...seen], "No sequence is common."),
      list("Skills that overlap", null, report.overlaps, [
        ["Skills", (o) => [place.skillLink(o.a), " and ", place.skillLink(o.b)]],
        ["Turns passed on", (o) => count(o.passed), "number"],
        ["Wording alike", (o) => percent(o.similarity), "number"],
      ], "No two skills get each other's turns."),
      list("Unused for 30 days", null, report.unused, [["Skill", (u) => place.skillLink(u.skill)], ["Last used", (u) => (u.last ? day(u.last) : "not in any trace")]], "Every skill is in use.")),
  ];
}

export async function review(place) {
  const { days = "7" } = place.query;
  const body = h(".stack");
  const show = ({ report }) => {
    body.setAttribute("aria-busy", !report);
    if (report) return void fill(body, findings(place, report, `${days}d`));
    if (!body.firstChild) fill(body, empty("Reviewing the traces…", "This reads every turn of the time, so millions of them take a while."));
    place.data("review", { days }).then(show, (error) => fill(body, empty("The review failed", error.message)));
  };
  place.controls = h(".segments", periods.map((n) => h("a", { href: place.href("review", { days: n }), "aria-current": n === days && "true" }, `${n}d`)));
  show(await place.data("review", { days }));
  return body;
}
