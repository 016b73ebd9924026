// What each figure means, said once. A metric reads a group: the figures of each kind for one skill, time or total.
import { h } from "./dom.js";
import { count, decimal, duration, percent } from "./format.js";

const none = new Proxy({ latency: [], queue: [] }, { get: (lists, name) => lists[name] ?? 0 });

export const group = (list) => ({ turn: none, tool: none, model: none, rating: none, ...Object.fromEntries((list ?? []).map((f) => [f.kind, f])) });

/** Makes a group for each value of a key. */
export const groups = (list, key) => new Map([...Map.groupBy(list ?? [], key)].map(([value, rows]) => [value, group(rows)]));

export const ofKind = (list, kind) => (list ?? []).filter((f) => f.kind === kind).sort((a, b) => b.count - a.count);

const tokens = (f) => f.prompt_tokens + f.completion_tokens;
const metric = (name, show, better, value, hint) => ({ name, show, better, value, hint });

// "better" is 1 if more is better, and -1 if less is.
export const metrics = {
  turns: metric("Turns", count, 0, (g) => g.turn.count, "Messages that the bot handled. Those sent while a person had the session are left out."),
  success: metric("Success", percent, 1, (g) => g.turn.good / g.turn.count, "Turns that ended in an answer or a request to confirm, not an error or a hand-off."),
  p95: metric("Latency, p95", duration, -1, (g) => g.turn.latency[1], "From the broker's receipt of a turn to the end of its last stage."),
  handoffs: metric("Hand-offs", percent, -1, (g) => g.turn.handoffs / g.turn.count, "Turns that the bot passed to a person."),
  tokens: metric("Tokens", count, 0, (g) => tokens(g.model), "In and out, of every model call, summaries too."),
  turnTokens: metric("Tokens a turn", count, -1, (g) => tokens(g.turn) / g.turn.count, "In and out, routing included."),
  cost: metric("Cost", decimal, 0, (g) => g.model.cost || NaN, "In the currency of the prices in agent.yaml. Without prices there is none."),
  turnCost: metric("Cost per 1,000", decimal, -1, (g) => (1000 * g.turn.cost) / g.turn.count || NaN, "What 1,000 turns cost, at the prices in agent.yaml."),
  length: metric("Turns a session", decimal, 0, (g) => g.turn.count / g.turn.sessions, "Turns, over the sessions that began in the same time."),
  repeats: metric("Repeated questions", percent, -1, (g) => g.turn.repeats / g.turn.count, "Turns that say the same as the turn before."),
  firstTime: metric("Tools, first time", percent, 1, (g) => g.tool.good / g.tool.count, "Tool calls that worked with no retry and no stand-in."),
  liked: metric("Thumbs up", percent, 1, (g) => g.rating.good / g.rating.count, "Of the turns that were rated."),
  recovery: metric("Time to recover", duration, -1, (g) => g.turn.recovery_ms / g.turn.recoveries, "The mean time from a failure to the skill's next answer or hand-off in that session."),
};

export const selection = (all) => metric("Selection", percent, 0, (g) => g.turn.count / all, "Its share of all turns.");

export const column = (m, name = m.name) => [name, (g) => m.show(m.value(g)), "number", m.hint];

/** Shows a metric, and its change since an earlier group. Totals are scaled, as the time that is shown is not over yet. */
export function tile(m, now, before, elapsed = 1) {
  const isTotal = [metrics.turns, metrics.tokens, metrics.cost].includes(m);
  const value = m.value(now);
  const earlier = before?.turn.count ? m.value(before) * (isTotal ? elapsed : 1) : NaN;
  const change = +(100 * (m.show === percent ? value - earlier : value / earlier - 1)).toFixed(1);
  const tone = ["bad", "", "good"][1 + Math.sign(Math.trunc(change * (m.show === percent ? 2 : 0.2)) * m.better)] ?? "";
  const text = change ? `${change > 0 ? "▲" : "▼"} ${decimal(Math.abs(change))}${m.show === percent ? " pt" : "%"}` : "no change";
  return h(".tile", { title: m.hint }, h("span", m.name), h("strong", m.show(value)),
    Number.isFinite(change) && h(`small.${tone}`, { title: "Against the same length of time before" }, text));
}
