// Calls to the relay, and the socket on which it pushes changes.

import { h, toast } from "./dom.js";

const REFRESH_MS = 300;
const UNREACHABLE = "The relay cannot be reached.";
const SIGNED_OUT = "This browser is signed out. Run `relay url`, and open the address that it prints.";

export class Failure extends Error {
  constructor(message, status = 0) {
    super(message);
    this.status = status;
    this.passing = status === 0 || status === 503;
  }
}

// The credential is kept under this origin, port included. A cookie would go to every other port of this host too.
async function request(path, options = {}, credential = localStorage.credential ?? "") {
  let response, content;
  try {
    response = await fetch(`/api/${path}`, { ...options, headers: { ...options.headers, Authorization: `Bearer ${credential}` } });
    content = await response.blob();
  } catch {
    throw new Failure(UNREACHABLE);
  }
  if (response.ok) return content;
  if (response.status === 401) throw new Failure(SIGNED_OUT, 401);
  const [json, text] = [content.type.startsWith("application/json"), await content.text()];
  if (!json && [502, 503, 504].includes(response.status)) throw new Failure(UNREACHABLE); // says a proxy
  throw new Failure(json ? JSON.parse(text).error : text, response.status);
}

export async function call(path, body, credential) {
  const asJson = () => ({ method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) });
  const post = body instanceof Blob ? { method: "PUT", body } : body && asJson();
  return JSON.parse(await (await request(path, post, credential)).text());
}

// Trades the token in the address for this browser's own credential, unless it has one that works.
export async function signIn() {
  const token = new URLSearchParams(location.search).get("token");
  if (token === null) return;
  history.replaceState(null, "", `/${location.hash}`);
  if (!/^[\w-]+$/.test(token) || (await call("controls").then(() => true, () => false))) return;
  await call("sign-in", {}, token).then(({ credential }) => (localStorage.credential = credential), () => {});
}

export async function signOut() {
  await call("sign-out", {});
  localStorage.clear(); // its drafts too
  location.reload();
}

// An element cannot send the credential, so a file is fetched first and then shown from memory.
const fetched = new Map();
function fetchOnce(path) {
  if (!fetched.has(path)) {
    const loading = request(path).then((content) => ({ type: content.type, address: URL.createObjectURL(content) }));
    loading.catch(() => fetched.delete(path));
    fetched.set(path, loading);
  }
  return fetched.get(path);
}

export function image(path, name) {
  const element = h("img", { alt: name });
  fetchOnce(path).then(({ address }) => (element.src = address), () => {});
  return element;
}

// Text and images open in a new tab. Anything else is saved, and so is everything with `save`.
export function fileLink(path, name, content, { save = false, ...attributes } = {}) {
  const open = async (event) => {
    event.preventDefault();
    try {
      const { type, address } = await fetchOnce(path);
      const isShown = !save && /^(image\/|text\/plain)/.test(type);
      h("a", { href: address, ...(isShown ? { target: "_blank" } : { download: name }) }).click();
    } catch (failure) {
      toast(failure.message);
    }
  };
  return h("a", { href: location.hash || "#", onclick: open, ...attributes }, content);
}

// For a button: whatever comes back is shown. Resolves to whether it worked.
export async function act(path, body) {
  try {
    toast((await call(path, body)).answer);
    return true;
  } catch (failure) {
    toast(failure.message);
    return false;
  }
}

export const roomPath = (room, rest) => `rooms/${encodeURIComponent(room)}/${rest}`;

export function click(room, control, token) {
  return act(roomPath(room, "clicks"), { key: newKey(), control, token });
}

export function newKey() {
  return [...crypto.getRandomValues(new Uint32Array(4))].map((part) => part.toString(36)).join("-");
}

// For a view that loads itself again at each change, but not more often than a person can read.
export function refreshing(load) {
  let [due, busy, closed] = [false, false, false];
  async function update() {
    due = true;
    if (busy) return;
    busy = true;
    while (due && !closed) {
      due = false;
      await load().catch(() => {}); // the frame says when the relay is away
      await new Promise((resolve) => setTimeout(resolve, REFRESH_MS));
    }
    busy = false;
  }
  return { update, close: () => (closed = true) };
}

export function follow(onUpdate, onTrouble) {
  let cursor = null;
  let failures = 0;
  const connect = () => {
    const query = cursor === null ? "" : `?cursor=${cursor}`;
    const socket = new WebSocket(`${location.origin.replace("http", "ws")}/api/live${query}`, ["agent-relay", localStorage.credential || "none"]);
    socket.onmessage = ({ data }) => {
      const update = JSON.parse(data);
      failures = 0;
      cursor = update.cursor;
      onTrouble("");
      onUpdate(update);
    };
    socket.onclose = async () => {
      // A socket does not say why it was refused, and a call does.
      const refusal = await call("controls").then(() => null, (failure) => (failure.passing ? null : failure));
      onTrouble(refusal?.message ?? "Not connected to the relay. Trying again… If its address has changed, `relay url` prints the new one.");
      setTimeout(connect, Math.min(250 * 2 ** failures++, 3000));
    };
  };
  connect();
}
