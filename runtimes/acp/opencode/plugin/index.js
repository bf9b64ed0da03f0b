// Agent Relay's plugin for OpenCode. It lets chat use the session that this terminal shows.
// `relay plugin install opencode` wrote this folder, and `relay plugin uninstall opencode` removes it.
// It is a plugin of the terminal interface, so `opencode run`, `serve` and `acp` never load it.

import { after } from "./node.js";
import { SharedSession } from "./session.js";

const LOOK_MS = 500; // OpenCode has no event for a change of the session that is shown
const RETRY_MS = 2000;

/** @typedef {import("./types.js").Api} Api */

/** The sessions that this terminal has: the one that it shows, and any that it is still working on. */
class Sessions {
  #api;
  /** @type {Map<string, SharedSession>} */
  #shared = new Map();

  /** @param {Api} api */
  constructor(api) {
    this.#api = api;
  }

  start() {
    const { event, lifecycle, renderer } = this.#api;
    event.on("message.updated", ({ properties }) =>
      this.#rootOf(properties.info.sessionID)?.onMessage(properties.info),
    );
    event.on("message.part.updated", ({ properties }) =>
      this.#shared.get(properties.part.sessionID)?.onPart(properties.part),
    );
    event.on("message.part.delta", ({ properties }) => this.#rootOf(properties.sessionID)?.onDelta(properties));
    event.on("todo.updated", ({ properties }) => this.#shared.get(properties.sessionID)?.onTodos(properties.todos));
    event.on("session.status", ({ properties }) => this.#onStatus(properties.sessionID, properties.status));
    event.on("session.error", ({ properties }) =>
      this.#shared.get(properties.sessionID ?? "")?.onError(properties.error),
    );
    event.on("permission.asked", ({ properties }) =>
      this.#rootOf(properties.sessionID)?.onAsked("permission", properties),
    );
    event.on("question.asked", ({ properties }) => this.#rootOf(properties.sessionID)?.onAsked("question", properties));
    for (const type of /** @type {const} */ (["permission.replied", "question.replied", "question.rejected"])) {
      event.on(type, ({ properties }) => this.#rootOf(properties.sessionID)?.onAnswered(properties.requestID));
    }
    const onKey = () => this.#shared.get(this.#shownId())?.noteTyping();
    renderer.keyInput.on("keypress", onKey).on("paste", onKey);
    lifecycle.onDispose(async () => {
      renderer.keyInput.off("keypress", onKey).off("paste", onKey);
      await Promise.all([...this.#shared.values()].map((session) => session.close()));
    });
    this.#keepLooking();
  }

  #keepLooking() {
    if (this.#api.lifecycle.signal.aborted) return;
    after(LOOK_MS, () => this.#keepLooking());
    const shown = this.#shownId();
    this.#share(shown);
    for (const [id, session] of this.#shared) {
      if (id !== shown && session.canBeLeft) {
        this.#shared.delete(id);
        this.#leave(id, session);
      }
    }
  }

  /**
   * Tells the relay until it has heard. It would otherwise take the terminal for one whose plugin is not answering.
   * @param {string} id
   * @param {SharedSession} session
   */
  async #leave(id, session) {
    if (this.#shared.has(id) || this.#api.lifecycle.signal.aborted) return;
    if (!(await session.close())) after(RETRY_MS, () => this.#leave(id, session));
  }

  /**
   * @param {string} id
   * @param {import("./types.js").Status} status
   */
  #onStatus(id, status) {
    if (status.type !== "idle") this.#share(id); // a new session's first turn starts before it is shown
    this.#shared.get(id)?.onStatus(status);
  }

  /** @param {string} id */
  #share(id) {
    const { state } = this.#api;
    const session = state.session.get(id);
    // Another directory has settings of its own, which this terminal's client does not use.
    if (!session || session.parentID || session.directory !== state.path.directory || this.#shared.has(id)) return;
    this.#shared.set(id, new SharedSession(this.#api, id, session.directory));
  }

  #shownId() {
    const route = this.#api.route.current;
    return route.name === "session" ? this.#rootId(String(route.params?.sessionID)) : "";
  }

  /**
   * Returns the session's id, or for a sub-agent's session the id of the one that a person started.
   * @param {string} id
   * @returns {string}
   */
  #rootId(id) {
    const parent = this.#api.state.session.get(id)?.parentID;
    return parent ? this.#rootId(parent) : id;
  }

  /** @param {string} id */
  #rootOf(id) {
    return this.#shared.get(this.#rootId(id));
  }
}

export default {
  id: "agent-relay",
  /** @param {Api} api */
  async tui(api) {
    // With `opencode attach`, sessions run in a server whose machine and restrictions may be other than this process's.
    if (!process.argv.slice(2).includes("attach")) new Sessions(api).start();
  },
};
