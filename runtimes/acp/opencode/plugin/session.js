// Connects one of the terminal's sessions to the relay: reports OpenCode's events, and passes on the relay's orders.

import { Link } from "./link.js";
import { after, ignore, leave, post } from "./node.js";
import { read } from "./reading.js";
import { ChatTurn } from "./turn.js";

const NEWLY_APPROVING =
  "The session's terminal now approves every request by itself, which it did not in the session's last turn.";

/**
 * @typedef {import("./types.js").Api} Api
 * @typedef {import("./link.js").Json} Json
 */

export class SharedSession {
  #api;
  #id;
  #link;
  /** @type {ChatTurn | null} */
  #turn = null;
  #isBusy;
  #idleSince = Date.now() / 1000;
  /** Whether the last turn that was typed here ran with auto-approve. */
  #wasTypedWithAutoApprove = false;
  /** @type {Map<string, {kind: string, isFromChat: boolean}>} */
  #requests = new Map();

  /**
   * @param {Api} api
   * @param {string} id
   * @param {string} directory
   */
  constructor(api, id, directory) {
    this.#api = api;
    this.#id = id;
    this.#isBusy = (api.state.session.status(id)?.type ?? "idle") !== "idle";
    this.#wasTypedWithAutoApprove = this.#isBusy && approvesEverything(api);
    /** @type {import("./link.js").Host} */
    const host = {
      post,
      // Auto-approve is switched without an event, so each report looks again.
      after: (ms, then) => after(ms, () => this.#refreshBefore(then)),
      prompt: (prompt) => this.#prompt(prompt),
      steer: (text) => this.#turn?.steer(text) ?? false,
      interrupt: () => this.#interrupt(),
      answer: (request, data) => this.#answer(request, data),
      query: (query) => read(api, id, query),
    };
    this.#link = new Link(host, id, directory);
    for (const request of api.state.session.permission(id)) this.onAsked("permission", request);
    for (const request of api.state.session.question(id)) this.onAsked("question", request);
    this.#link.start();
  }

  /** Whether nothing is going on in the session, so that the terminal no longer has it once it shows another. */
  get canBeLeft() {
    return this.#link.state === "idle" && !this.#link.hasOpenTurn;
  }

  close() {
    return leave(this.#link);
  }

  noteTyping() {
    this.#link.noteTyping();
    this.#refresh();
  }

  /** @param {import("./types.js").Status} status */
  onStatus(status) {
    const wasBusy = this.#isBusy;
    this.#isBusy = status.type !== "idle";
    if (this.#isBusy && !wasBusy && !this.#link.hasOpenTurn) {
      this.#wasTypedWithAutoApprove = approvesEverything(this.#api);
    }
    if (!this.#isBusy) this.#idleSince = Date.now() / 1000;
    this.#turn?.onStatus(status);
    this.#refresh();
  }

  /** @param {import("./types.js").MessageInfo} info */
  onMessage(info) {
    if (info.sessionID === this.#id) this.#turn?.onMessage(info);
    else this.#turn?.onSignOfLife();
  }

  /** @param {import("./types.js").Part} part */
  onPart(part) {
    this.#turn?.onPart(part);
  }

  /** @param {{partID: string, delta: string}} delta */
  onDelta(delta) {
    this.#turn?.onDelta(delta);
  }

  /** @param {Json[]} todos */
  onTodos(todos) {
    this.#turn?.onTodos(todos);
  }

  /** @param {import("./types.js").Failure | undefined} error */
  onError(error) {
    this.#turn?.onError(error);
  }

  /**
   * @param {"permission" | "question"} kind
   * @param {{id: string, sessionID: string}} request
   */
  onAsked(kind, request) {
    if (kind === "permission" && approvesEverything(this.#api)) return;
    const isFromChat = this.#link.hasOpenTurn;
    this.#requests.set(request.id, { kind, isFromChat });
    this.#link.openRequest(request.id, { ...request, kind, in_sub_agent: request.sessionID !== this.#id }, isFromChat);
    this.#refresh();
  }

  /** @param {string} id */
  onAnswered(id) {
    this.#requests.delete(id);
    this.#link.closeRequest(id);
    this.#refresh();
  }

  /** @param {import("./link.js").Prompt} prompt */
  #prompt(prompt) {
    this.#refresh();
    if (this.#link.refusal) return this.#link.endTurn("dropped", { error: this.#link.refusal });
    this.#turn = new ChatTurn(this.#api, this.#id, this.#link, prompt);
    return this.#turn.run();
  }

  async #interrupt() {
    await this.#turn?.interrupt();
    // OpenCode keeps showing the requests of a turn that it has stopped.
    for (const [id, request] of this.#requests) {
      if (request.isFromChat) this.#answer(id, {}).catch(ignore);
    }
  }

  /**
   * Without `answers` or `is_allowed`, this refuses the request.
   * @param {string} requestID
   * @param {Json} data
   */
  async #answer(requestID, { answers, is_allowed: isAllowed, reason }) {
    const { permission, question } = this.#api.client;
    if (this.#requests.get(requestID)?.kind === "question") {
      await (answers ? question.reply({ requestID, answers }) : question.reject({ requestID }));
    } else {
      // The reply "always" would cover every session in this terminal, so it is never given.
      await permission.reply({ requestID, reply: isAllowed ? "once" : "reject", message: reason || undefined });
    }
    this.onAnswered(requestID);
  }

  /** @param {() => void} then */
  #refreshBefore(then) {
    try {
      this.#refresh();
    } finally {
      then();
    }
  }

  #refresh() {
    const details = { approves_everything: approvesEverything(this.#api), idle_since: this.#idleSince };
    const refusal = details.approves_everything && !this.#wasTypedWithAutoApprove ? NEWLY_APPROVING : "";
    if (refusal !== this.#link.refusal || JSON.stringify(details) !== JSON.stringify(this.#link.details)) {
      Object.assign(this.#link, { details, refusal });
      this.#link.changed();
    }
    const working = this.#isBusy ? "busy" : "idle";
    this.#link.setState(this.#requests.size ? "waiting" : working);
  }
}

/**
 * Returns whether auto-approve is on. Only the title of the command that switches it shows that.
 * @param {Api} api
 */
function approvesEverything(api) {
  const command = api.keymap.getCommands({ visibility: "registered" }).find(({ name }) => name === "permission.mode");
  // If OpenCode renames the command, the terminal's options are all that is left to go by.
  if (!command) return process.argv.some((word) => /^--(auto|yolo|dangerously-skip-permissions)\b/.test(word));
  return !String(command.title).startsWith("Enable");
}
