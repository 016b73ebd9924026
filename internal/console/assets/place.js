// All that a page shows is named in its address, #/AGENT/PAGE?QUERY, so any of them can be shared.
import { path, queryString, request } from "./api.js";
import { h } from "./dom.js";
import { skillName } from "./format.js";

export const seconds = (time) => Math.floor(new Date(time) / 1000);

/** Place is one showing of one page. Its requests, timers and charts end with it. */
export class Place {
  #life = new AbortController();
  #waiting = [];
  signal = this.#life.signal;

  constructor(hash) {
    const address = new URL(`x:/${hash.replace(/^#?\/*/, "")}`);
    [, this.agent, this.page] = address.pathname.split("/");
    this.query = Object.fromEntries(address.searchParams);
    const { range, from, to } = this.query;
    this.time = from || to ? { from, to } : { range };
  }

  /** Runs work once the page is in the document. */
  whenShown(work) {
    this.#waiting.push(work);
  }

  begin() {
    for (const work of this.#waiting) work();
  }

  end() {
    this.#life.abort();
  }

  /** The address of another page, for the same time unless the query gives one. */
  href(page, query = {}) {
    return path`#/${this.agent}/${page}` + queryString({ ...("from" in query || "range" in query ? {} : this.time), ...query });
  }

  link(page, query, ...label) {
    return h("a", { href: this.href(page, query) }, label);
  }

  skillLink(name) {
    return this.link("skill", { name }, skillName(name));
  }

  turnLink({ user, session, id, time }, ...label) {
    return this.link("turn", { user, session, id, at: time }, label);
  }

  go(page, query) {
    location.hash = this.href(page, query);
  }

  /** Changes the address without showing the page anew. */
  remember(query) {
    this.query = query;
    if (!this.signal.aborted) history.replaceState(null, "", this.href(this.page, query));
  }

  get(address, query) {
    return request(address, { query, signal: this.signal });
  }

  data(name, query) {
    return this.get(path`v1/console/agents/${this.agent}/${name}`, { ...this.time, zone: -new Date().getTimezoneOffset(), ...query });
  }

  /** Repeats work while the page is in view. A failure is left for the next round to mend. */
  every(ms, work) {
    const round = async () => {
      if (this.signal.aborted) return;
      if (!document.hidden) await work().catch(() => {});
      setTimeout(round, ms);
    };
    setTimeout(round, ms);
  }
}
