// One turn from chat, from its order until pi has settled.

import { after } from "./node.js";

// pi gives no sign when it refuses a prompt, or when another extension takes it.
const START_MS = 10_000;
const READING_TOOLS = ["find", "grep", "ls", "read"];
const READ_ONLY = "This turn is read-only, as chat asked. Change nothing, and say what you would have done.";

/**
 * @typedef {import("@earendil-works/pi-coding-agent").ExtensionAPI} Pi
 * @typedef {import("@earendil-works/pi-coding-agent").ExtensionContext} Context
 * @typedef {import("@earendil-works/pi-ai").AssistantMessage} Reply
 */

/** @param {string | readonly {type: string, text?: string}[]} content */
export function textOf(content) {
  if (typeof content === "string") return content;
  return content.flatMap((block) => (block.type === "text" ? [block.text] : [])).join("\n\n");
}

export class ChatTurn {
  #pi;
  #context;
  #link;
  #prompt;
  #mark;
  #isSent = false;
  #isInterrupted = false;
  #hasEntered = false;
  /** Whether the prompt is running although its turn has failed, because another extension held it back too long. */
  #isRunningLate = false;
  /** @type {Reply[]} */
  #replies = [];
  /** @type {string[]} Steering that the model has not been given yet. */
  #unread = [];

  /**
   * @param {Pi} pi
   * @param {Context} context
   * @param {import("./link.js").Link} link
   * @param {import("./link.js").Prompt} prompt
   */
  constructor(pi, context, link, prompt) {
    this.#pi = pi;
    this.#context = context;
    this.#link = link;
    this.#prompt = prompt;
    this.#mark = `[relay ${prompt.tag}]`;
    this.record = link.turn;
  }

  get isQueued() {
    return this.record?.state === "queued";
  }

  get isRunning() {
    return this.record?.state === "running";
  }

  async start() {
    if (this.#dropIfUnwelcome()) return;
    await this.#applySettings();
    if (this.#dropIfUnwelcome()) return;
    if (this.#prompt.compact) this.#compact();
    else this.#send();
  }

  /** @param {string} text */
  steer(text) {
    if (!this.isRunning || this.#isInterrupted || this.#prompt.compact || this.#context.isIdle()) return false;
    this.#unread.push(text);
    this.#pi.sendUserMessage(text, { deliverAs: "steer" });
    return true;
  }

  /**
   * Blocks a call that a read-only turn may not make. The terminal's tools are never changed, so they need no restoring.
   * @param {string} tool
   */
  checkTool(tool) {
    const isLimited = this.#prompt.mode === "read-only" && (this.isRunning || this.#isRunningLate);
    return isLimited && !READING_TOOLS.includes(tool) ? { block: true, reason: READ_ONLY } : undefined;
  }

  interrupt() {
    this.#isInterrupted = true;
    if (this.isRunning) this.#context.abort();
  }

  /**
   * Notes that pi is starting a run. Another extension may have rewritten the prompt, and taken out its mark.
   * @param {string} text
   * @param {boolean} mayBeAnothers Whether something else, such as a typed prompt, could have started the run.
   */
  onRunStart(text, mayBeAnothers) {
    this.#isRunningLate = !this.isQueued && !this.isRunning && text.includes(this.#mark);
    if (!this.isQueued || !this.#isSent) return;
    if (mayBeAnothers && !text.includes(this.#mark)) {
      this.#end("dropped", "A turn was started in the session's terminal just then.");
      return;
    }
    this.#link.startTurn();
    if (this.#isInterrupted) this.#context.abort();
  }

  /**
   * Notes that a user's message has entered the run.
   * @param {string} text
   * @param {boolean} wasTyped
   */
  onPrompt(text, wasTyped) {
    if (!this.isRunning) return;
    if (this.#unread.includes(text)) {
      this.#unread.splice(this.#unread.indexOf(text), 1);
    } else if (this.#hasEntered && wasTyped) {
      // pi runs it without settling first. If chat has had its answer by now, the rest is the terminal's own turn.
      if (this.#replies.at(-1)?.stopReason === "stop" && !this.#unread.length) this.#end("completed");
      else this.#link.addProgress({ type: "joined" });
    }
    this.#hasEntered = true;
  }

  /** @param {Reply} reply */
  onReply(reply) {
    if (this.#replies.at(-1)?.stopReason === "error") this.#replies.pop(); // a retry repeats what it had written
    this.#replies.push(reply);
  }

  /** @param {boolean} wasAborted */
  onSettled(wasAborted) {
    if (!this.isRunning) return;
    if (wasAborted) {
      this.#takeUnreadFromEditor();
      this.#end("interrupted");
    } else if (this.#unread.length) {
      this.#onceIdle(() => this.#endAsLastReply()); // steering that came at the very end starts another run
    } else {
      this.#endAsLastReply();
    }
  }

  #dropIfUnwelcome() {
    if (this.#isInterrupted) {
      this.#end("interrupted");
    } else if (!this.#context.isIdle() || this.#context.hasPendingMessages()) {
      this.#end("dropped", "A turn was started in the session's terminal just then.");
    } else if (this.#pi.getActiveTools().some((tool) => !this.#prompt.data.tools.includes(tool))) {
      this.#end("dropped", "The tools in the session's terminal changed just then.");
    }
    return !this.isQueued;
  }

  async #applySettings() {
    const { model: name, effort } = this.#prompt;
    const current = this.#context.model;
    if (name && name !== `${current?.provider}/${current?.id}`) {
      const [provider = "", ...id] = name.split("/");
      const model = this.#context.modelRegistry.find(provider, id.join("/"));
      if (!model) throw new Error(`the terminal has no model ${name}`);
      if (!(await this.#pi.setModel(model))) throw new Error(`the terminal has no API key for ${provider}`);
    }
    if (effort) this.#pi.setThinkingLevel(/** @type {ReturnType<Pi["getThinkingLevel"]>} */ (effort));
  }

  #compact() {
    this.#link.startTurn();
    this.#context.compact({
      onComplete: (result) => {
        this.#link.addProgress({ type: "compacted", ...result, summary: undefined, details: undefined });
        this.#end("completed");
      },
      onError: (error) => this.#end(this.#isInterrupted ? "interrupted" : "failed", error.message),
    });
  }

  #send() {
    const { text, skill, images } = this.#prompt;
    // An extension's command would run in place of a skill that this terminal does not have.
    if (skill && !this.#pi.getCommands().some(({ name, source }) => name === `skill:${skill}` && source === "skill")) {
      throw new Error(`the terminal has no skill ${skill}; enter /reload there if it is new`);
    }
    /** @type {Parameters<Pi["sendUserMessage"]>[0]} */
    const content = [{ type: "text", text: skill ? `/skill:${skill} ${text}` : text }];
    for (const image of images) content.push({ type: "image", data: image.base64, mimeType: image.media_type });
    this.#isSent = true;
    // Without `deliverAs`, pi refuses the prompt if a run has begun, and does not add it to that run.
    this.#pi.sendUserMessage(content, { expandPromptTemplates: Boolean(skill) });
    this.#onceIdle(() => this.isQueued && this.#end("failed", this.#whyNotStarted()));
  }

  #whyNotStarted() {
    const model = this.#context.model;
    if (!model || !this.#context.modelRegistry.hasConfiguredAuth(model))
      return "the terminal has no model to log in to";
    return "no turn started, so another extension may have taken the message; the terminal shows what happened";
  }

  /** @param {() => unknown} then Runs if pi is idle after a while, and the turn is still open. */
  #onceIdle(then) {
    after(START_MS, () => {
      if (!this.isQueued && !this.isRunning) return;
      if (this.#context.isIdle()) then();
      else this.#onceIdle(then);
    });
  }

  /** When a run is stopped, pi puts its queued messages into the editor, in front of the draft. */
  #takeUnreadFromEditor() {
    const before = this.#context.ui.getEditorText();
    let draft = before;
    for (const text of this.#unread) draft = draft.replace(draft.includes(`${text}\n\n`) ? `${text}\n\n` : text, "");
    if (draft !== before) this.#context.ui.setEditorText(draft);
  }

  #endAsLastReply() {
    const last = this.#replies.at(-1);
    if (last?.stopReason === "error") this.#end("failed", last.errorMessage);
    else this.#end(last?.stopReason === "aborted" ? "interrupted" : "completed");
  }

  /**
   * @param {import("./link.js").Ending} state
   * @param {string} [error]
   */
  #end(state, error = "") {
    if (this.#link.turn !== this.record) return;
    const texts = this.#replies.map((reply) => textOf(reply.content));
    this.#link.endTurn(state, { texts, error, unread: this.#unread });
  }
}
