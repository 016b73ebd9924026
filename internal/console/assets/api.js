// The pass is kept by origin, and sent in a header: a cookie would also go to every other port of the same host.
const passKey = "skillbus.pass";

export const signedIn = () => localStorage.getItem(passKey) !== null;

function dropPass() {
  localStorage.removeItem(passKey);
  dispatchEvent(new Event("signedout"));
}

/** The browser drops its pass even if the gateway cannot be told. */
export const signOut = () => send("v1/console/sign-out", { body: { secret: localStorage.getItem(passKey) }, open: true }).finally(dropPass);

export async function signIn(secret) {
  const { pass } = await (await send("v1/console/sign-in", { body: { secret }, open: true })).json();
  localStorage.setItem(passKey, pass);
}

/** A template tag that escapes each value as one segment of a path. */
export const path = (parts, ...values) => String.raw({ raw: parts }, ...values.map(encodeURIComponent));

export function queryString(values = {}) {
  const text = new URLSearchParams(Object.entries(values).filter(([, value]) => value !== undefined)).toString();
  return text && `?${text}`;
}

async function send(address, { query, body, signal, open }) {
  const headers = open ? {} : { Authorization: `Bearer ${localStorage.getItem(passKey)}` };
  const request = body ? { method: "POST", body: JSON.stringify(body), headers: { ...headers, "Content-Type": "application/json" } } : { headers };
  const response = await fetch(address + queryString(query), { ...request, signal }).catch((error) => {
    throw error.name === "AbortError" ? error : new Error("the gateway cannot be reached");
  });
  if (response.ok) return response;
  if (response.status === 401 && !open) dropPass();
  const { error } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(error?.message ?? `the gateway answered ${response.status}`), { reason: error?.code });
}

// A long order number among a tool's arguments must not be rounded.
const exact = (_, value, context) => (Number.isInteger(value) && !Number.isSafeInteger(value) && context ? JSON.rawJSON(context.source) : value);

export const request = async (address, options = {}) => JSON.parse(await (await send(address, options)).text(), exact);

/** Posts a body, and yields the name and data of each server-sent event. EventSource can neither post nor send a header. */
export async function* events(address, options) {
  const reader = (await send(address, options)).body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let chunk; !(chunk = await reader.read()).done; ) {
    const blocks = (rest + chunk.value).split("\n\n");
    rest = blocks.pop();
    for (const block of blocks) {
      const field = (name) => block.split("\n").find((line) => line.startsWith(`${name}: `))?.slice(name.length + 2);
      if (field("data")) yield [field("event"), JSON.parse(field("data"))];
    }
  }
}

export const randomID = () => Array.from(crypto.getRandomValues(new Uint8Array(6)), (byte) => byte.toString(16).padStart(2, "0")).join("");
