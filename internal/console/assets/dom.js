// Every element is made here, and strings only ever become text nodes. The page's policy refuses any other way.

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (value === undefined || value === null || value === false) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(element.style, value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** Replaces an element's children. Nested lists are flattened, and what is empty or false is left out. */
export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

/** Makes an element from a tag with classes, such as "span.badge.ok", optional attributes, and children. */
export function h(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag || "div");
  element.classList.add(...classes.filter(Boolean));
  return build(element, children[0]?.constructor === Object ? children.shift() : null, children);
}

export const svg = (tag, attributes, ...children) => build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Shows what someone wrote. Without the language, a browser may draw Chinese with Japanese glyphs. */
export function said(text, spec = "span") {
  const lang = /[\p{sc=Hiragana}\p{sc=Katakana}]/u.test(text) ? "ja" : /\p{sc=Han}/u.test(text) ? "zh-Hans" : null;
  return h(`${spec}.said`, { lang, dir: "auto" }, text);
}

export const json = (value) => said(typeof value === "string" ? value : JSON.stringify(value, null, 2), "pre");

export const card = (title, note, ...body) => h("section.card", h("header", h("h2", title), note && h("span.note", note)), body);

export const empty = (title, ...advice) => h(".empty", h("h2", title), advice.map((line) => line && h("p", line)));

export const quiet = (text) => h("p.note", text);

const tones = {
  ok: "good", up: "good", needs_confirmation: "info", unconfirmed: "info", handoff: "warn", unknown: "warn",
  error: "bad", failed: "bad", rejected: "bad", down: "bad",
};

export const badge = (word, tone = tones[word]) => h(`span.badge.${tone ?? ""}`, word.replaceAll("_", " "));

/** Lists the names and values that have a value. */
export const fields = (pairs) => h("dl", pairs.map(([name, value]) => (value ? [h("dt", name), h("dd", value)] : null)));

export const meter = (share, tone = "") => h(`span.meter.${tone}`, h("i", { style: { width: `${Math.min(share || 0, 1) * 100}%` } }));

/** A column is [heading, cell(row), class, hint]. */
export function table(columns, rows) {
  const head = h("tr", columns.map(([name, , kind = "", hint]) => h(`th.${kind}`, { title: hint }, name)));
  return h(".scroll", h("table", h("thead", head), h("tbody", tableRows(columns, rows))));
}

export const tableRows = (columns, rows) => rows.map((row) => h("tr", columns.map(([, cell, kind = ""]) => h(`td.${kind}`, cell(row)))));

/** An option is [value, label]. */
export const select = (attributes, options, chosen) =>
  h("select", attributes, options.map(([value, label]) => h("option", { value, selected: value === chosen }, label)));

let toastTimer;

export function toast(text, tone = "") {
  const box = fill(document.getElementById("toast"), h(`p.${tone}`, text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(box), tone ? 8000 : 3000);
}

/** Makes a button that cannot be pressed again while it works, and that shows its error. */
export function button(label, act, tone = "") {
  const onclick = async ({ currentTarget }) => {
    currentTarget.disabled = true;
    try {
      await act();
    } catch (error) {
      if (error.name !== "AbortError") toast(error.message, "bad");
    }
    currentTarget.disabled = false;
  };
  return h(`button.${tone}`, { type: "button", onclick }, label);
}
