// The socket and the timers of a plugin that runs in Node or Bun. None of them keeps the terminal's process alive.

import { createHash } from "node:crypto";
import { readFile, rm, writeFile } from "node:fs/promises";
import { request } from "node:http";
import { ADDRESS_FILE } from "./address.js";

const CALL_MS = 60_000; // well over the time for which the relay holds a poll
const GOODBYE_MS = 500;

/**
 * Posts to the relay's socket. Rejects while the relay is down.
 * @param {string} path
 * @param {string} body
 * @returns {Promise<{status: number, text: string}>}
 */
export async function post(path, body) {
  const answer = await send(path, body);
  if (answer.status !== 403) return answer;
  // The relay connects a terminal only while a file in its private folder names the process and the session.
  const digest = createHash("sha256").update(JSON.parse(body).session).digest("hex");
  const claim = `${ADDRESS_FILE}.${process.pid}.${digest}`;
  await writeFile(claim, "", { mode: 0o600 });
  try {
    return await send(path, body);
  } finally {
    await rm(claim, { force: true });
  }
}

/**
 * @param {string} path
 * @param {string} body
 * @returns {Promise<{status: number, text: string}>}
 */
async function send(path, body) {
  const socketPath = await readFile(ADDRESS_FILE, "utf8");
  return new Promise((resolve, reject) => {
    // With an agent of its own, the call ignores any proxy that the terminal uses for its model.
    const options = { socketPath, path, method: "POST", agent: false, signal: AbortSignal.timeout(CALL_MS) };
    const call = request(options, (response) => {
      let text = "";
      response.setEncoding("utf8");
      response.on("data", (piece) => {
        text += piece;
      });
      response.on("end", () => resolve({ status: response.statusCode ?? 0, text }));
      response.on("error", reject);
    });
    call.on("socket", (socket) => socket.unref());
    call.on("error", reject);
    call.end(body);
  });
}

/**
 * Sets a timer. An error in it is dropped, because an uncaught one would end the terminal.
 * @param {number} ms
 * @param {() => unknown} then
 */
export function after(ms, then) {
  setTimeout(() => Promise.resolve().then(then).catch(ignore), ms).unref();
}

export function ignore() {}

/**
 * Closes a link, and returns whether the relay heard that. It waits only briefly for a relay that does not answer.
 * @param {{close(): Promise<boolean>}} link
 * @returns {Promise<boolean>}
 */
export function leave(link) {
  return Promise.race([link.close(), new Promise((resolve) => after(GOODBYE_MS, () => resolve(false)))]);
}
