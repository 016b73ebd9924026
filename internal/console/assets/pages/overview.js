import { chart, outcomes, percentiles, timeline } from "../charts.js";
import { card, empty, fill, h, quiet, table } from "../dom.js";
import { count, decimal, duration, percent } from "../format.js";
import { group, metrics as m, ofKind, tile } from "../metrics.js";

export const noTurns = (place) =>
  empty("No turns in this time", ["Choose a longer time above, or say something in the ", place.link("playground", {}, "playground"), ". A turn shows here about a second after its reply."]);

export function toolTable(place, list, filter) {
  const tools = ofKind(list, "tool");
  return tools.length === 0 ? quiet("No tool was called.") : table([
    ["Tool", (f) => (f.name ? place.link("turns", { ...filter, tool: f.name }, f.name) : "(refused calls)")],
    ["Calls", (f) => count(f.count), "number"],
    ["First time", (f) => percent(f.good / f.count), "number", m.firstTime.hint],
    ["Failed", (f) => percent(f.errors / f.count), "number"],
    ["p95", (f) => duration(f.latency[1]), "number"],
  ], tools);
}

function modelTable(list) {
  const models = ofKind(list, "model");
  return models.length === 0 ? quiet("No model was called.") : table([
    ["Model", (f) => f.name],
    ["Calls", (f) => count(f.count), "number"],
    ["Failed", (f) => percent(f.errors / f.count), "number"],
    ["p95", (f) => duration(f.latency[1]), "number"],
    ["Cost", (f) => decimal(f.cost || NaN), "number"],
  ], models);
}

async function queues(place) {
  const box = h("div");
  const draw = async () => fill(box, table([
    ["Worker", (q) => q.worker],
    ["Waiting", (q) => count(q.waiting), "number"],
    ["In hand", (q) => count(q.held), "number"],
  ], (await place.get("v1/console/queues")).queues));
  place.every(3000, draw);
  await draw().catch((error) => fill(box, quiet(error.message)));
  return card("Queues now", "of all agents", box);
}

export async function overview(place) {
  const [page, depths] = await Promise.all([place.data("overview"), queues(place)]);
  const [now, before] = [group(page.totals), group(page.before)];
  if (!now.turn.count) return [noTurns(place), h(".grid", depths)];
  const [from, to] = [page.from, page.to].map(Date.parse);
  const elapsed = Math.min((Date.now() - from) / (to - from), 1);
  const steps = timeline(page, page.series);
  const rate = (metric, color, filter) => ({ title: metric.name, show: metric.show, lines: [[metric.name, color, metric.value]], filter });
  const charts = [
    { title: "Turns", show: count, lines: outcomes, bars: true },
    { title: "Latency", show: duration, lines: percentiles("latency") },
    { title: "Queue lag", note: "how long turns waited for a worker", show: duration, lines: percentiles("queue") },
    rate(m.success, "teal"),
    rate(m.handoffs, "amber", { status: "handoff", bot: "" }),
    rate(m.firstTime, "violet"),
    {
      title: "Tokens", show: count, bars: true,
      note: now.turn.unabridged_tokens > now.turn.prompt_tokens && `${percent(1 - now.turn.prompt_tokens / now.turn.unabridged_tokens)} below one prompt for all, by estimate`,
      lines: [
        ["in", "blue", (g) => g.model.prompt_tokens - g.model.cached_tokens],
        ["in, cached", "cyan", (g) => g.model.cached_tokens],
        ["out", "violet", (g) => g.model.completion_tokens],
      ],
    },
    { ...rate(m.cost, "teal"), bars: true, note: !now.model.cost && "set prices in agent.yaml to see it" },
    rate(m.liked, "teal", { rating: "down" }),
    rate(m.length, "blue"),
    rate(m.repeats, "pink", { repeated: "" }),
    rate(m.recovery, "violet"),
  ];
  return [
    h(".tiles", [m.turns, m.success, m.p95, m.handoffs, m.firstTime, m.tokens, m.cost, m.length, m.repeats, m.liked].map((metric) => tile(metric, now, before, elapsed))),
    h(".grid", charts.map((spec) => chart(place, steps, spec)), card("Tools", null, toolTable(place, page.names)), card("Models", null, modelTable(page.names)), depths),
  ];
}
