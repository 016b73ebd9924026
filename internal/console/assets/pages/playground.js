import { events, path, randomID, request } from "../api.js";
import { bubble, composer, customerText, onChange, toEnd } from "../chat.js";
import { badge, button, card, empty, fields, fill, h, said, toast } from "../dom.js";
import { calls, layers, outcome, waterfall, why } from "../trace.js";

export async function playground(place) {
  // The menu leads back to this tab's last chat.
  const lastKey = `skillbus.chat.${place.agent}`;
  const named = place.query.user ? place.query : JSON.parse(sessionStorage.getItem(lastKey) ?? "{}");
  const { user = "playground", session = `play-${randomID()}` } = named;
  sessionStorage.setItem(lastKey, JSON.stringify({ user, session }));
  place.remember({ ...place.time, user, session });
  const ofUser = path`v1/agents/${place.agent}/users/${user}`;
  const ofSession = ofUser + path`/sessions/${session}`;
  const [log, inside] = [h(".log", { role: "log" }), h(".stack")];
  const { skills } = await place.data("declared");
  let chosen, sending;

  async function explain(id) {
    chosen = id;
    for (const reply of log.querySelectorAll("[data-id]")) reply.classList.toggle("chosen", reply.dataset.id === id);
    const trace = await place.data("turn", { user, session, id, live: "" });
    if (chosen !== id) return;
    fill(inside, card("This turn", place.turnLink(trace, "Open the trace"), fields(outcome(trace))), why(place, trace), layers(trace), calls(trace), waterfall(trace));
  }

  function answer({ id, reply }, isLast) {
    if (reply.operator) return bubble("operator", reply.text, said(reply.operator));
    const rate = (rating) => async () => {
      await request(ofSession + path`/turns/${id}/feedback`, { body: { rating } });
      toast("The rating is stored.");
    };
    const confirm = (approve) => () => send({ confirm: { id: reply.confirmation.id, approve } });
    const element = bubble("bot", reply.text, reply.skill, reply.status !== "ok" && badge(reply.status),
      button("Explain", () => explain(id), "plain"), button("Good", rate("up"), "plain"), button("Bad", rate("down"), "plain"),
      isLast && reply.confirmation && [button("Approve", confirm(true), "primary"), button("Decline", confirm(false))],
      isLast && reply.status === "handoff" && place.link("inbox", { user, session }, "Open the case"));
    element.dataset.id = id;
    element.classList.toggle("chosen", id === chosen);
    return element;
  }

  const suggestions = () => h(".suggestions", h("p.note", "Say something, or start with one of these. Turns here are real: they call your tools, and count in the figures."),
    skills.flatMap((s) => s.triggers).slice(0, 12).map((text) => button(said(text), () => send({ text }), "chip")));

  const draw = onChange((turns) => {
    fill(log, turns.length === 0 && suggestions(),
      turns.map((entry, i) => [customerText(entry) && bubble("customer", customerText(entry)), answer(entry, i === turns.length - 1)]));
    toEnd(log);
  });

  async function refresh() {
    const { turns } = await place.get(ofSession);
    if (!sending) draw(turns);
    return turns;
  }

  async function send(turn) {
    if (sending) throw new Error("Wait for the reply first.");
    const [asked, coming] = [bubble("customer", customerText(turn)), bubble("bot.typing", "")];
    const id = randomID();
    log.querySelector(".suggestions")?.remove();
    log.append(asked, coming);
    sending = true;
    try {
      toEnd(log);
      for await (const [name, data] of events(`${ofUser}/turns`, { body: { ...turn, id, session, stream: true }, signal: place.signal })) {
        if (name === "error") throw new Error(data.error.message);
        if (name === "delta") coming.firstChild.textContent = (data.reset ? "" : coming.firstChild.textContent) + data.text;
        toEnd(log);
      }
      sending = false;
      await refresh();
    } finally {
      sending = false;
      asked.remove();
      coming.remove();
    }
    explain(id).catch((error) => fill(inside, empty("This turn cannot be explained", error.message)));
  }

  const last = (await refresh()).findLast((entry) => !entry.reply.operator);
  if (last) await explain(last.id);
  else fill(inside, empty("What happens inside", "After each reply, this side shows why the skill was chosen, the prompt's layers against their budgets, and every call."));
  place.every(2000, refresh); // an operator may write
  const box = composer("Message", (text) => send({ text }));
  place.whenShown(() => {
    toEnd(log);
    box.firstChild.focus();
  });
  const name = h("input", { value: user, required: true, onchange: () => name.value.trim() && place.go("playground", { user: name.value.trim() }) });
  return h(".split", h("section.card.chat", h("header", h("label.inline", "As user", name), button("New session", () => place.go("playground", { user }))), log, box), inside);
}
