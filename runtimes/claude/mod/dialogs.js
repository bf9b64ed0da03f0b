// Offers the terminal's approvals, questions and plans to chat, and notices when the desk has answered first.

import { fitsInAReport } from "./link.js";

// Claude Code shows a sub-agent's dialog only once every hook has returned, so such a request can be open in only one
// place. It goes to chat if the desk has been quiet for this long, and any key brings it back.
const AWAY_MS = 30_000;
const CHECK_MS = 1000;
const MAX_CHECKS_WITHOUT_RELAY = 10;
const HELD = "A sub-agent is waiting for an approval. Type any letter to answer it here.";

/**
 * @typedef {import("claude-code").ClassicEventOf["classic.PermissionRequest"]} Request
 *
 * @typedef {object} Dialog
 * @property {string} id
 * @property {Request} request
 * @property {boolean} isFromChat
 * @property {Promise<void>} closed
 * @property {() => void} resolve
 * @property {any} [decision] Chat's answer, if it came first.
 */

export class Dialogs {
  /** @type {Map<string, Dialog>} */
  #open = new Map();
  /** @type {Set<Dialog>} */
  #held = new Set();
  #count = 0;
  #typedAt = Date.now();
  #engine;
  #link;
  #onHeldChange;

  /**
   * @param {import("./terminal.js").Engine} engine
   * @param {import("./link.js").Link} link
   * @param {() => void} onHeldChange
   */
  constructor(engine, link, onHeldChange) {
    this.#engine = engine;
    this.#link = link;
    this.#onHeldChange = onHeldChange;
  }

  /** Whether a sub-agent waits for chat. Claude Code does not count that as waiting. */
  get isHolding() {
    return this.#held.size > 0;
  }

  /**
   * @param {Request} request
   * @param {boolean} isFromChat
   * @returns {Dialog}
   */
  add(request, isFromChat) {
    let resolve = () => {};
    const closed = new Promise((done) => {
      resolve = () => done(undefined);
    });
    const dialog = { id: String(++this.#count), request, isFromChat, closed, resolve };
    this.#open.set(dialog.id, dialog);
    return dialog;
  }

  /** @param {Dialog} dialog */
  isOpen(dialog) {
    return this.#open.has(dialog.id);
  }

  /** @param {Dialog} dialog */
  offer(dialog) {
    if (!this.isOpen(dialog)) return;
    const { agent_id, tool_name, tool_input, cwd } = dialog.request;
    if (!fitsInAReport(tool_input)) return this.close(dialog);
    if (agent_id) {
      const isAway = dialog.isFromChat || Date.now() - this.#typedAt > AWAY_MS;
      if (!isAway || !this.#link.isConnected) return this.close(dialog);
      this.#hold(dialog);
    }
    this.#link.openRequest(dialog.id, { tool_name, tool_input, cwd }, dialog.isFromChat);
  }

  /** @param {Dialog} dialog */
  close(dialog) {
    this.#open.delete(dialog.id);
    this.#link.closeRequest(dialog.id);
    dialog.resolve();
    if (this.#held.delete(dialog)) this.#showHeld();
  }

  closeAll() {
    for (const dialog of this.#open.values()) this.close(dialog);
  }

  /**
   * @param {string} id
   * @param {unknown} decision
   */
  onAnsweredInChat(id, decision) {
    const dialog = this.#open.get(id);
    if (dialog) {
      dialog.decision = decision;
      this.close(dialog);
    }
  }

  /** @param {Dialog} dialog */
  onAnsweredAtDesk(dialog) {
    if (this.isOpen(dialog)) {
      this.#link.noteTyping();
      this.close(dialog);
    }
  }

  onTyping() {
    this.#typedAt = Date.now();
    for (const dialog of this.#held) this.close(dialog);
  }

  // A hook is not told of a "yes" at the desk. The next three methods are the signs of one.

  async onNoLongerWaiting() {
    const shown = this.#shown();
    const { state } = await this.#engine.info();
    if (state?.status !== "waiting") for (const dialog of shown) this.onAnsweredAtDesk(dialog);
  }

  /** @param {string} command */
  onCommandStart(command) {
    const isIt = (/** @type {Dialog} */ { request }) =>
      request.tool_name === "Bash" && /** @type {any} */ (request.tool_input).command === command;
    const dialog = this.#shown().find(isIt);
    if (dialog) this.onAnsweredAtDesk(dialog);
  }

  /**
   * @param {string} tool
   * @param {unknown} input
   */
  onToolEnd(tool, input) {
    const isIt = (/** @type {Dialog} */ { request }) =>
      request.tool_name === tool && JSON.stringify(request.tool_input) === JSON.stringify(input);
    // A command's dialog closed when it started. One that is open now belongs to a second call.
    const dialog = tool === "Bash" ? undefined : this.#shown().find(isIt);
    if (dialog) this.onAnsweredAtDesk(dialog);
  }

  /** @param {string | undefined} agent The sub-agent whose turn has ended, or nothing for the main turn. */
  onTurnEnd(agent) {
    for (const dialog of this.#open.values()) if (dialog.request.agent_id === agent) this.close(dialog);
  }

  #shown() {
    return [...this.#open.values()].filter((dialog) => !dialog.request.agent_id);
  }

  /** @param {Dialog} dialog */
  #hold(dialog) {
    this.#held.add(dialog);
    this.#showHeld();
    let checksWithoutRelay = 0;
    const check = () => {
      checksWithoutRelay = this.#link.isConnected ? 0 : checksWithoutRelay + 1;
      if (checksWithoutRelay > MAX_CHECKS_WITHOUT_RELAY) this.close(dialog);
      if (this.isOpen(dialog)) this.#engine.after(CHECK_MS, check);
    };
    check();
  }

  #showHeld() {
    this.#engine.showStatus(this.isHolding ? HELD : undefined);
    this.#onHeldChange();
  }
}
