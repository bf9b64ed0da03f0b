// Runs one message from chat. Steering that comes late starts another of Claude Code's turns, which counts as part of it.

import { fitsInAReport } from "./link.js";

const START_MS = 3000;

/** @typedef {"completed" | "failed" | "interrupted"} Status */

export class ChatTurn {
  /** The ids of the tool calls and the sub-agents that this turn has started. Their work can outlast it. */
  started = new Set();
  /** @type {string[]} */
  texts = [];
  error = "";
  /** The id of Claude Code's turn, while one runs for this message. */
  turnId = "";
  /** Whether the desk has ended that turn. After Esc, Ctrl-C or "No" at a dialog, Claude Code calls it answered. */
  wasCutShort = false;

  /** @type {string[]} Steering that has not entered the conversation yet. */
  #waiting = [];
  /** @type {string[]} */
  #unread = [];
  /** @type {string[]} */
  #backgroundTasks = [];
  /** @type {(() => void)[]} */
  #awaitingStart = [];
  /** @type {Status | null} */
  #status = null;
  #hasEntered = false;
  #isStopping = false;
  #isOver = false;
  #engine;
  #link;

  /**
   * @param {import("./terminal.js").Engine} engine
   * @param {import("./link.js").Link} link
   * @param {import("./link.js").Prompt} prompt
   */
  constructor(engine, link, prompt) {
    this.#engine = engine;
    this.#link = link;
    this.prompt = prompt;
    this.mark = `[relay ${prompt.tag}]`;
  }

  /** Sends the prompt. Returns Claude Code's reason if it drops it. */
  async send() {
    const { text, skill, compact } = this.prompt;
    if (compact) return this.#compact();
    const result = skill ? await this.#engine.runSkill(skill, text) : await this.#engine.submit(text, true);
    if (result.drop !== undefined) return result.drop;
    this.#hasEntered = true;
    this.#endIfNoTurnStarts(skill ? result.text : undefined);
    return undefined;
  }

  async #compact() {
    this.#link.startTurn();
    const { skip } = await this.#engine.compact();
    this.error = skip ?? "";
    this.#finish(skip === undefined ? "completed" : "failed");
    return undefined;
  }

  /**
   * A skill can answer without a turn, and a hook can stop a prompt that has entered.
   * @param {string | undefined} output
   */
  #endIfNoTurnStarts(output) {
    this.#engine.after(START_MS, () => {
      if (this.#isOver || this.turnId || this.#status) return;
      if (this.#link.state !== "idle") return this.#endIfNoTurnStarts(output);
      this.texts = output ? [output] : [];
      this.error = output ? "" : "it took the message, but started no turn. Look at the terminal";
      this.#finish(output ? "completed" : "failed");
    });
  }

  /** @param {string} text */
  steer(text) {
    if (this.#isStopping || this.prompt.compact) return false;
    this.#waiting.push(text);
    if (this.turnId || this.#status) void this.#sendSteering(text);
    return true;
  }

  /** @param {string} text */
  async #sendSteering(text) {
    const result = await this.#engine.submit(text, false).catch((error) => ({ drop: String(error) }));
    if (result.drop !== undefined) this.#unread.push(text);
    // Between turns, entering begins another turn. That may be announced a moment later, and must still count as ours.
    else if (!this.turnId) await this.#nextStart();
    this.#waiting.splice(this.#waiting.indexOf(text), 1);
    this.#finishIfDone();
  }

  /** Waits for this message's next turn to start, but not for ever, since a hook can stop it. */
  #nextStart() {
    return new Promise((resolve) => {
      this.#awaitingStart.push(() => resolve(undefined));
      this.#engine.after(START_MS, () => resolve(undefined));
    });
  }

  async interrupt() {
    this.#isStopping = true;
    if (this.turnId) await this.#engine.abort(this.turnId);
  }

  /**
   * Returns whether the turn that is starting with this text belongs to this message.
   * @param {string} text
   */
  owns(text) {
    if (this.#isOver || this.prompt.compact) return false;
    if (this.#status) return this.#waiting.some((steering) => text.includes(steering));
    return this.#hasEntered || text.includes(this.mark); // another mod may have rewritten the text
  }

  /** @param {string} turnId */
  async onStart(turnId) {
    const isFirst = this.#status === null;
    this.turnId = turnId;
    this.wasCutShort = false;
    this.#link.startTurn();
    for (const resume of this.#awaitingStart.splice(0)) resume();
    if (this.#isStopping) {
      if (isFirst) this.#unread.push(...this.#waiting.splice(0));
      await this.#engine.abort(turnId);
    } else if (isFirst) {
      for (const text of this.#waiting) this.#engine.after(0, () => this.#sendSteering(text));
    }
  }

  /** @param {string} id */
  onBackgroundTask(id) {
    this.#backgroundTasks.push(id);
  }

  /** @param {Status} status */
  async onEnd(status) {
    // An abort moves a running shell command to the background. The desk's own Esc is left to mean what it always does.
    if (this.#isStopping) {
      for (const id of this.#backgroundTasks.splice(0)) await this.#engine.stopTask(id).catch(() => {});
    }
    this.turnId = "";
    this.#status = this.wasCutShort ? "interrupted" : status;
    this.#finishIfDone();
  }

  #finishIfDone() {
    if (this.#status && !this.turnId && !this.#waiting.length) this.#finish(this.#status);
  }

  /** @param {Status} status */
  #finish(status) {
    if (this.#isOver) return;
    this.#isOver = true;
    const texts = fitsInAReport(this.texts) ? this.texts : []; // the relay then reads them from the session's file
    this.#link.endTurn(status, { texts, error: this.error, unread: [...this.#unread, ...this.#waiting] });
  }

  /** Forgets a prompt that never entered. */
  abandon() {
    this.#isOver = true;
  }
}
