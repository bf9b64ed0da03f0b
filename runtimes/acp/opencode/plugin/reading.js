// Reads a session for the relay, so that it needs no OpenCode process of its own.

/**
 * @typedef {import("./types.js").Api} Api
 * @typedef {import("./link.js").Json} Json
 */

/**
 * Returns the data of a client's call, or throws its error.
 * @template T
 * @param {Promise<import("./types.js").Result<T>>} call
 */
export async function dataOf(call) {
  const { data, error } = await call;
  if (data === undefined) throw new Error(error?.data?.message ?? error?.message ?? JSON.stringify(error));
  return data;
}

/**
 * Answers a GET request of OpenCode's API. It serves only this session, and no settings, which can hold keys.
 * @param {Api} api
 * @param {string} sessionID
 * @param {Json} query
 */
export async function read({ client }, sessionID, { path, limit }) {
  if (path === `/session/${sessionID}`) return dataOf(client.session.get({ sessionID }));
  if (path === `/session/${sessionID}/message`) {
    const messages = await dataOf(client.session.messages({ sessionID, limit }));
    return messages.map(({ info, parts }) => ({ info: withoutDiffs(info), parts: parts.map(withoutBulk) }));
  }
  if (path === "/agent") {
    return (await dataOf(client.app.agents())).map(({ name, permission }) => ({ name, permission }));
  }
  throw new Error("the plugin does not serve that path");
}

/** @param {import("./types.js").MessageInfo} info */
function withoutDiffs(info) {
  return info.role === "user" ? { ...info, summary: undefined } : info;
}

/**
 * Leaves out images, reasoning, and the contents of files.
 * @param {import("./types.js").Part} part
 */
export function withoutBulk({ type, synthetic, text, tool, state }) {
  const { command, filePath, path, pattern, url, description } = state?.input ?? {};
  const input = { command, filePath, path, pattern, url, description };
  return {
    type,
    synthetic,
    tool,
    text: type === "text" ? text : undefined,
    state: state && { status: state.status, input },
  };
}
