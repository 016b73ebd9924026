import { path, randomID, request } from "../api.js";
import { bubble, composer, customerText, onChange, toEnd } from "../chat.js";
import { badge, button, card, empty, fields, fill, h, json, quiet, said } from "../dom.js";
import { ago, clock, moment } from "../format.js";
import { toolCall } from "../trace.js";

const operatorKey = "skillbus.operator";
const listed = 200;

function caseLink(place, entry) {
  const { user, session } = entry;
  const current = user === place.query.user && session === place.query.session;
  return h("a.case", { href: place.href("inbox", { user, session }), "aria-current": current && "true" },
    h("header", said(user, "strong.line"), h("span.note.nowrap", entry.age)),
    said(entry.text || entry.reason, "span.line"),
    h("div", entry.event === "handoff.worked" || entry.operator && entry.event === "handoff.opened" ? said(entry.operator, "span.badge.info") : badge("waiting", "warn"),
      " ", entry.unknown > 0 && badge("unknown call", "bad"), " ", h("span.note", entry.skill)));
}

function entryView(place, { user, session }, entry) {
  const { desk, reply } = entry;
  if (!desk) {
    return [
      entry.history?.map((earlier) => [bubble("customer", earlier.text), bubble("bot", earlier.reply)]),
      bubble("customer", customerText(entry) ?? "", clock(entry.time)),
      bubble("bot", reply.text, reply.skill, reply.status !== "ok" && badge(reply.status), entry.calls?.map((call) => `${call.tool}: ${call.status}`).join(", "),
        place.turnLink({ user, session, ...entry }, "Trace")),
    ];
  }
  const event = (what) => h("p.event", said(reply.operator), ` ${what} · ${clock(entry.time)}`);
  return [
    desk.take_over && event("took over"),
    desk.settle?.map(({ done }) => event(`found that a call ${done ? "took" : "did not take"} effect`)),
    desk.text && bubble("operator", desk.text, said(reply.operator), clock(entry.time)),
    desk.hand_back && event("handed back to the bot"),
  ];
}

function unknownCall(call, late, act) {
  const settle = (done) => () => act({ settle: [{ key: call.key, done }] });
  const answers = (late ?? []).filter(({ key }) => key === call.key);
  return card(`Did ${call.tool} take effect?`, null,
    h("p", "It was sent, and its outcome is not known: ", said(call.error ?? "no answer came"), ". Check in the back end, then say what you found."), json(call.arguments),
    answers.length > 0 && [h("h3", "The tool has answered since"), answers.map(toolCall)],
    h(".actions", button("It took effect", settle(true)), button("It did not", settle(false))));
}

async function conversation(place, changed) {
  const { user, session } = place.query;
  const address = path`v1/agents/${place.agent}/users/${user}/sessions/${session}/desk`;
  const [head, log, side] = [h("header"), h(".log", { role: "log" }), h(".stack")];
  const operator = h("input", { value: localStorage.getItem(operatorKey) ?? "", placeholder: "operator", oninput: () => localStorage.setItem(operatorKey, operator.value) });
  let limit = 100;
  let held, unanswered;

  async function act(action) {
    // The same action again, after an answer that was lost, keeps its id and so is not done twice.
    const key = JSON.stringify(action);
    if (unanswered?.key !== key) unanswered = { key, id: `desk-${randomID()}` };
    await request(address, { body: { ...action, id: unanswered.id, operator: operator.value.trim() } }).catch((error) => {
      if (error.reason === "desk_refused") unanswered = null;
      throw error;
    });
    unanswered = null;
    await Promise.allSettled([refresh(), changed()]);
  }

  const draw = onChange((desk) => {
    held = desk.case;
    const blocked = desk.unknown?.length > 0;
    fill(head, h("h2.line", said(user), " ", said(session, "span.note")), held ? badge("with a person", "warn") : badge("with the bot", "good"),
      held ? Object.assign(button("Hand back", () => act({ hand_back: true }), "primary"), { disabled: blocked, title: blocked ? "Settle the unknown call first" : "" })
        : button("Take over", () => act({ take_over: true }), "primary"));
    fill(log, desk.before && limit < 1000 && button("Show earlier turns", () => refresh((limit = 1000))), desk.turns.map((entry) => entryView(place, place.query, entry)));
    const state = Object.entries(desk.state ?? {});
    fill(side, desk.unknown?.map((call) => unknownCall(call, desk.late, act)),
      held && card("Case", null, fields([["Reason", said(held.reason)], ["Skill", held.skill && place.skillLink(held.skill)], ["Opened", moment(held.opened)], ["Operator", held.operator && said(held.operator)]])),
      card("State", null, state.length ? fields(state.map(([name, { value }]) => [name, said(typeof value === "string" ? value : JSON.stringify(value))])) : quiet("The bot has noted nothing.")));
    toEnd(log);
  });
  const refresh = async () => draw(await place.get(address, { limit }));

  await refresh();
  place.every(2000, refresh);
  const box = composer("Reply to the customer", (text) => act({ text, take_over: !held }));
  return [h("section.card.chat", head, log, box, h("label.inline", "Sign as", operator, h("span.note", "A reply takes the conversation over."))), side];
}

export async function inbox(place) {
  const list = h("section.card.cases");
  const draw = onChange((cases) => fill(list, h("header", h("h2", "Open cases"), h("span.note", "oldest first")),
    cases.length ? cases.slice(0, listed).map((entry) => caseLink(place, entry)) : quiet("Nobody is waiting."),
    cases.length > listed && quiet(`and ${cases.length - listed} newer ones`)));
  const refresh = async () => draw((await place.get("v1/cases", { agent: place.agent })).cases.map((entry) => ({ ...entry, age: ago(entry.opened) })));
  const help = () => empty("Conversations that need a person", "A case opens when a skill hands off, or when nobody knows whether a call took effect. Choose one to answer it.",
    ["To step in anywhere else, open one of its ", place.link("turns", {}, "turns"), ", and then its conversation."]);
  const [chosen] = await Promise.all([
    place.query.user && place.query.session ? conversation(place, refresh).catch((error) => empty("This conversation cannot be shown", error.message)) : help(),
    refresh(),
  ]);
  place.every(3000, refresh);
  place.whenShown(() => {
    list.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
    document.querySelectorAll(".log").forEach(toEnd);
  });
  return h(".desk", list, chosen);
}
