// A conversation's bubbles and its message box, for the playground, the inbox and a turn's page.
import { button, h, said } from "./dom.js";

export const bubble = (side, text, ...footer) => h(`.bubble.${side}`, said(text, "p"), footer.length > 0 && h("footer", footer));

export const customerText = (entry) => entry.text || (entry.confirm && (entry.confirm.approve ? "(approved)" : "(declined)"));

/** Makes a box whose text is cleared once send has taken it, and kept if that fails. */
export function composer(label, send) {
  const box = h("textarea", { rows: 2, placeholder: label, "aria-label": label });
  const submit = button("Send", async () => {
    const text = box.value.trim();
    if (!text) return;
    box.value = "";
    await send(text).catch((error) => {
      box.value ||= text;
      throw error;
    });
  }, "primary");
  box.addEventListener("keydown", (event) => {
    // In a Chinese input method, Enter chooses a word. Safari says so only by the key code.
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || event.keyCode === 229) return;
    event.preventDefault();
    submit.click();
  });
  return h(".composer", box, submit);
}

/** Wraps draw so that it runs only for new data, as a redraw loses the reader's selection and open details. */
export function onChange(draw) {
  let last;
  return (data) => {
    const now = JSON.stringify(data);
    if (now !== last) draw(data);
    last = now;
  };
}

export const toEnd = (log) => log.scrollTo(0, log.scrollHeight);
