// @ts-check
// Calls to the relay.

import { toast } from "./toast.js";

const UNREACHABLE = "The relay cannot be reached.";
const SIGNED_OUT = "This browser is signed out. Open a new link from `relay pair`, or ask for an invitation.";

export class Failure extends Error {
  /** @param {string} message */
  constructor(message, status = 0) {
    super(message);
    this.status = status;
    this.mayPass = status === 0 || status === 503;
  }
}

/** @param {unknown} failure */
export const messageOf = (failure) => (failure instanceof Error ? failure.message : String(failure));

/**
 * Return the answer's body, or throw a `Failure`.
 * The credential is kept under this origin, port included. A cookie would go to every other port of this host too.
 * @param {string} path
 * @param {RequestInit} options
 * @param {string} credential
 */
export async function request(path, options = {}, credential = localStorage.credential ?? "") {
  let response;
  let content;
  try {
    const headers = { ...options.headers, Authorization: `Bearer ${credential}` };
    response = await fetch(`/api/${path}`, { ...options, headers });
    content = await response.blob();
  } catch {
    throw new Failure(UNREACHABLE);
  }
  if (response.ok) return content;
  if (response.status === 401) throw new Failure(SIGNED_OUT, 401);
  const isJson = content.type.startsWith("application/json");
  const isFromAProxy = !isJson && [502, 503, 504].includes(response.status);
  if (isFromAProxy) throw new Failure(UNREACHABLE);
  const text = await content.text();
  throw new Failure(isJson ? JSON.parse(text).error : text, response.status);
}

/**
 * GET a path, POST an object to it or PUT a file there. Return the answer's JSON.
 * @param {string} path
 * @param {object} [body]
 * @param {string} [credential]
 */
export async function call(path, body, credential) {
  /** @type {RequestInit} */
  let options = {};
  if (body instanceof Blob) options = { method: "PUT", body };
  else if (body) {
    const zone = Intl.DateTimeFormat().resolvedOptions().timeZone ?? ""; // A schedule uses its author's.
    const headers = { "Content-Type": "application/json", "X-Time-Zone": zone };
    options = { method: "POST", headers, body: JSON.stringify(body) };
  }
  return JSON.parse(await (await request(path, options, credential)).text());
}

/**
 * Make a button's call, and show whatever comes back. Return whether it worked.
 * @param {string} path
 * @param {object} body
 */
export async function act(path, body) {
  try {
    toast((await call(path, body)).answer);
    return true;
  } catch (failure) {
    toast(messageOf(failure));
    return false;
  }
}

/**
 * @param {string} room
 * @param {string} rest
 */
export const roomPath = (room, rest) => `rooms/${encodeURIComponent(room)}/${rest}`;

/**
 * Run a control in a room, as a button does.
 * @param {string} room
 * @param {string} control
 * @param {string | null} [token]
 */
export function click(room, control, token) {
  return act(roomPath(room, "clicks"), { key: newKey(), control, token });
}

export function newKey() {
  return [...crypto.getRandomValues(new Uint32Array(4))].map((part) => part.toString(36)).join("-");
}
