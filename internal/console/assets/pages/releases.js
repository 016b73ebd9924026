import { path, request } from "../api.js";
import { badge, button, card, fields, h, meter, quiet, said, table, toast } from "../dom.js";
import { ago, count, duration, minute, nanoseconds, percent, words } from "../format.js";

const tones = { rolled_back: "bad", knowledge_rolled_back: "bad", rollout_ended: "warn", rollout_finished: "good", published: "good" };

const subject = (c) => `${words(c.metric)}${c.skill ? ` of ${c.skill}` : ""}${c.segment ? ` where ${c.segment}` : ""}`;
const value = (c, n) => (c.unit === "%" ? percent(n / 100) : c.unit === "ms" ? duration(n) : `${count(n)} ${c.unit}`);

function comparison(guard) {
  if (!guard) return quiet("The guard has not reported on this step yet. If that lasts, check that a summarizer runs, as the guard is part of it: nothing else rolls a canary back by itself.");
  const sample = (s) => `${count(s.users)} users and ${count(s.turns)} turns`;
  return [
    h("p", `Since the last step, stable has had ${sample(guard.stable)}, and the canary ${sample(guard.canary)}. `, guard.waiting && h("span.warn", `The next step should wait (${guard.waiting}).`)),
    guard.comparisons?.length > 0 && table([
      ["Metric", subject],
      ["Stable", (c) => value(c, c.stable), "number"],
      ["Canary", (c) => value(c, c.canary), "number"],
      ["Canary users", (c) => count(c.users), "number"],
      ["Evidence of harm", (c) => h(".share", meter(c.evidence, c.evidence >= 0.5 ? "bad" : ""), percent(Math.min(Math.max(c.evidence, 0), 1))), "number", "At 100% the guard rolls the canary back."],
    ], guard.comparisons),
  ];
}

export async function releases(place) {
  const address = path`v1/agents/${place.agent}/releases`;
  const { stable, versions, rollout, guard, earlier, history } = await place.get(address);
  const name = (release) => release && place.link("turns", { release, range: "30d" }, h("code", release.slice(0, 12)));
  // Naming the release that is to go keeps a stale page, or a second click, from rolling back one more.
  const rollBack = (label, from, question) => button(label, async () => {
    if (!confirm(question)) return;
    const change = await request(`${address}/rollback`, { body: { from, by: localStorage.getItem("skillbus.operator") || "console" } });
    toast(`Everyone now gets ${change.to.slice(0, 12)}.`);
    await place.renew();
  }, "danger");
  const stableCard = card("Stable", `${100 - (rollout?.share ?? 0)}% of users`,
    fields([
      ["Release", name(stable.release)],
      ["Knowledge", stable.knowledge && h("code", stable.knowledge.slice(0, 12))],
      ["Skills", h(".actions", Object.entries(versions).map(([skill, version]) => h("span.nowrap", place.skillLink(skill), " ", h("span.note", version))))],
    ]),
    !rollout && earlier.length > 0 && h(".actions", rollBack("Roll back", stable.release, `Take ${stable.release.slice(0, 12)} back from all users of ${place.agent}?`)));
  const canaryCard = !rollout
    ? card("Canary", "none", h("p.intro", "Give a new version to a share of the users with ", h("code", "skillbus rollout AGENT_DIR"), ". It is compared with the stable one here, and rolled back if it does worse."))
    : card("Canary", `${rollout.share}% of users`,
      fields([
        ["Release", name(rollout.canary.release)],
        ["Share", [h(".share.left", meter(rollout.share / 100), `${rollout.share}%, set ${ago(rollout.since)}`)]],
        ["Steps", `${rollout.rules.steps.map((step) => `${step}%`).join(" → ")}, ${rollout.rules.every_ns ? `at least ${nanoseconds(rollout.rules.every_ns)} each` : "taken by hand"}`],
      ]),
      h(".actions", rollBack("Roll back the canary", rollout.canary.release, `Give all users of ${place.agent} the stable release again?`)));
  return [
    h(".grid.two", stableCard, canaryCard),
    rollout && card("Canary against stable", guard && `as of ${ago(guard.updated)}`, comparison(guard)),
    card("History", null, table([
      ["When", (c) => minute(c.time), "nowrap"],
      ["Change", (c) => badge(c.action, tones[c.action] ?? "info")],
      ["Release", (c) => [c.from && [name(c.from), " → "], name(c.to)], "nowrap"],
      ["Users", (c) => `${c.share}%`, "number"],
      ["Skills", (c) => [c.skills?.join(", "), c.more > 0 && ` and ${c.more} more`]],
      ["By", (c) => said(c.by), "user"],
      ["Why", (c) => said(c.reason ?? "")],
    ], history)),
  ];
}
