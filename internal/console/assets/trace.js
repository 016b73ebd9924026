// The panels that explain one turn, for its own page and for the playground.
import { badge, card, fields, h, json, meter, quiet, said, table } from "./dom.js";
import { count, decimal, nanoseconds, percent, words } from "./format.js";

export const methods = {
  only_skill: "It is the agent's only skill",
  sure: "The classifier was sure, so no model was asked",
  kept: "The conversation stayed with its skill",
  model: "The classifier was unsure, and the routing model chose",
  best_guess: "The classifier's best guess, as no model could choose",
  confirmation: "The customer answered a request to confirm",
  out_of_scope: "No skill is for this",
  unclear: "It was unclear, so the customer was asked",
  held: "A person had the session, so the bot did not answer",
  desk: "An operator did this",
};

const usage = (u) => u.prompt_tokens + u.completion_tokens > 0 &&
  `${count(u.prompt_tokens)} in${u.cached_tokens ? ` (${count(u.cached_tokens)} cached)` : ""}, ${count(u.completion_tokens)} out`;

export function outcome(trace) {
  return [
    ["Status", [badge(trace.status), " ", trace.fallbacks?.map((name) => [badge(name, "warn"), " "]), `in ${nanoseconds(trace.latency_ns)}`]],
    ["Error", trace.error && said(`${trace.error.code}: ${trace.error.message}`)],
    ["Hand-off", trace.handoff && said(trace.handoff)],
    ["Tokens", [usage(trace.usage) || "none", trace.unabridged_tokens && h("span.note", ` · about ${count(trace.unabridged_tokens)} in with one prompt for all`)]],
    ["Cost", trace.cost && decimal(trace.cost)],
    ["Feedback", trace.feedback && [badge(trace.feedback.rating), " ", said(trace.feedback.comment ?? "")]],
  ];
}

export function why(place, trace) {
  const route = trace.route ?? {};
  return card("Why this skill", null, fields([
    ["Skill", trace.skill ? [h("strong", place.skillLink(trace.skill)), ` ${trace.version ?? ""}`] : "none"],
    ["Chosen by", methods[route.method] ?? "The turn ended before it was routed"],
    ["Routed to", route.skill !== trace.skill && route.skill && [place.skillLink(route.skill), ", which passed it on"]],
    ["Confidence", route.confidence && h(".share.left", meter(route.confidence), percent(route.confidence))],
    ["Intent", route.intent && said(route.intent)],
    ["Runners-up", route.alternatives?.map((name, i) => [i > 0 && ", ", place.skillLink(name)])],
    ["Came from", trace.previous_skill && place.skillLink(trace.previous_skill)],
  ]));
}

export function layers(trace) {
  if (!trace.layers) return card("Prompt layers", null, quiet("This turn needed no prompt: no model ran the skill."));
  return card("Prompt layers", `${count(trace.layers.reduce((sum, layer) => sum + layer.tokens, 0))} tokens, against their budgets`,
    h(".layers", trace.layers.map(({ name, tokens, budget }) => [
      h("span", name), budget ? meter(tokens / budget, tokens > budget ? "bad" : "") : h("span"), h("span.number", count(tokens), budget && h("span.note", ` / ${count(budget)}`)),
    ])),
    trace.omitted && h("details", h("summary", `${trace.omitted.length} left out`),
      table([["Layer", (o) => o.layer], ["What", (o) => said(o.what)], ["Why", (o) => said(o.reason)]], trace.omitted)));
}

/** Milliseconds since 1970, keeping the fraction that Date drops. */
const precise = (time) => Date.parse(time.replace(/\.\d+/, "")) + 1000 * Number(time.match(/\.\d+/)?.[0] ?? 0);

export function waterfall(trace) {
  const bar = (label, tone, item) => ({ label, tone, start: precise(item.start) - precise(trace.received), ms: item.ns / 1e6 });
  const calls = [
    ...(trace.model_calls ?? []).filter((call) => !call.late).map((call) => bar(`${call.model}: ${call.purpose}`, call.error ? "bad" : "model", call)),
    ...(trace.calls ?? []).filter((call) => !call.late).map((call) => bar(call.tool, ["ok", "unconfirmed"].includes(call.status) ? "tool" : "bad", call)),
  ];
  const stages = (trace.stages ?? []).map((stage) => ({ ...bar(stage.stage, "stage", stage), wait: stage.wait_ns / 1e6 }));
  const bars = [...stages, ...calls.filter((call) => call.start >= 0)].sort((a, b) => a.start - b.start);
  const end = Math.max(...bars.map(({ start, ms }) => start + ms), 0.001);
  const piece = (tone, start, ms, title) => h(`i.${tone}`, { title, style: { left: `${(100 * start) / end}%`, width: `${(100 * ms) / end}%` } });
  return card("Waterfall", "grey is time in a queue", h(".waterfall", bars.map(({ label, tone, start, ms, wait }) => [
    h(tone === "stage" ? "strong" : "span.call", label),
    h(".track", wait > 0 && piece("wait", start - wait, wait, `waited ${nanoseconds(wait * 1e6)}`), piece(tone, start, ms)),
    h("span.number", nanoseconds(ms * 1e6)),
  ])));
}

const block = (label, value) => value !== undefined && value !== "" && [h("h3", label), json(value)];

export function toolCall(call) {
  const notes = [call.late && "after the reply", call.attempts > 1 && `${call.attempts} attempts`, call.cached && "an earlier answer", call.confirmed && "confirmed", call.effect, nanoseconds(call.ns)];
  return h("details.call", h("summary", badge("tool"), h("strong", call.tool), badge(call.status), h("span.note", notes.filter(Boolean).join(" · "))),
    block("Arguments", call.arguments), block("Result", call.result), block(`Error: ${words(call.error_class ?? "")}`, call.error));
}

const message = (label, m) => [
  block(label, m.content), m.tool_calls?.map((call) => block(`${label} calls ${call.name}`, call.arguments)), block(`${label}, the provider's own fields`, m.opaque),
];

function modelCall(call) {
  const notes = [call.late && "after the reply", call.fallback && "the fallback", usage(call.usage), nanoseconds(call.ns)];
  return h("details.call", h("summary", badge("model", "info"), h("strong", `${call.model}: ${call.purpose}`), call.error && badge("failed"), h("span.note", notes.filter(Boolean).join(" · "))),
    block("Instructions", call.instructions), call.tools && h("details", h("summary", "Tool definitions"), json(call.tools)),
    call.messages?.map((m) => message(m.role, m)), call.response && message("Response", call.response), block("Error", call.error));
}

export function calls(trace) {
  const all = [...(trace.model_calls ?? []).map((call) => [call, modelCall]), ...(trace.calls ?? []).map((call) => [call, toolCall])];
  all.sort(([a], [b]) => precise(a.start) - precise(b.start));
  return card("Calls", all.length > 0 && "open one for its exact prompt or result", all.length ? all.map(([call, show]) => show(call)) : quiet("No model or tool was called."));
}
