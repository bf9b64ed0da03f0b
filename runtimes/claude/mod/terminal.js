// Follows one session in the terminal, and tells chat's turns from those of the desk.

import { ChatTurn } from "./chat-turn.js";
import { Dialogs } from "./dialogs.js";
import { canRunIn, ENFORCED_MODES, Limits, tighten } from "./limits.js";
import { fitsInAReport, Link } from "./link.js";

const STOPPED =
  "The session was stopped at the desk with Esc, and its terminal takes no message from chat until something is entered there.";
const MENU_OPEN = "A menu is open in the session's terminal.";
const MODE_CHANGED = "The terminal's permission mode was changed just then.";
/** @type {Record<string, "completed" | "interrupted">} */
const STATUSES = { answer: "completed", aborted: "interrupted" };

/**
 * @typedef {import("claude-code").EventOf} EventOf
 *
 * @typedef {object} Engine The calls that the mod makes to Claude Code.
 * @property {import("./link.js").Host["post"]} post
 * @property {import("./link.js").Host["after"]} after
 * @property {(text: string, wait: boolean) => Promise<{text?: string, drop?: string}>} submit
 * @property {(name: string, args: string) => Promise<{text?: string, drop?: undefined}>} runSkill
 * @property {() => Promise<{skip?: string}>} compact
 * @property {(turnId: string) => Promise<void>} abort
 * @property {(id: string) => Promise<unknown>} stopTask
 * @property {() => Promise<import("claude-code").SessionUsage>} usage
 * @property {() => Promise<string>} root
 * @property {() => Promise<import("claude-code").SessionInfo>} info
 * @property {(text: string | undefined) => void} showStatus
 */

export class SharedTerminal {
  /** @type {ChatTurn | null} The latest message from chat. */
  #chat = null;
  /** @type {{texts: string[], error: string} | null} A turn that the background work of that message has caused. */
  #followUp = null;
  /** @type {import("claude-code").SessionState} */
  #state = { status: "idle" };
  #isTurnRunning = false;
  #wasEscPressed = false;
  /** Only a drop shows this, because not every Esc makes Claude Code drop prompts. */
  #isStopped = false;
  #costSoFar = 0;
  #limits = new Limits();
  #engine;

  /**
   * @param {Engine} engine
   * @param {string} session
   * @param {string} directory
   */
  constructor(engine, session, directory) {
    this.#engine = engine;
    /** @type {import("./link.js").Host} */
    const host = {
      post: engine.post,
      after: engine.after,
      prompt: (prompt) => this.#run(prompt),
      steer: (text) => this.#chat?.steer(text) ?? false,
      interrupt: () => this.#chat?.interrupt(),
      answer: (request, decision) => this.dialogs.onAnsweredInChat(request, decision),
    };
    this.link = new Link(host, session, directory);
    this.link.details.enforced_modes = ENFORCED_MODES;
    this.dialogs = new Dialogs(engine, this.link, () => this.#publishState());
  }

  async close() {
    this.dialogs.closeAll();
    await this.link.close();
  }

  /** @param {import("./link.js").Prompt} prompt */
  async #run(prompt) {
    const { mode } = this.link.details;
    if (prompt.data.mode !== mode || !canRunIn(prompt.mode, mode))
      return this.link.endTurn("dropped", { error: MODE_CHANGED });
    const chat = new ChatTurn(this.#engine, this.link, prompt);
    this.#chat = chat;
    try {
      this.#costSoFar = (await this.#engine.usage()).cost?.usd ?? 0;
      const reason = await chat.send();
      if (reason !== undefined) throw new Error(reason);
    } catch (error) {
      chat.abandon();
      // Only a Stop passes. A prompt that a hook has refused would be refused again, so it fails.
      const reason = error instanceof Error ? error.message : String(error);
      this.#isStopped = this.#wasEscPressed || reason.includes("the session was stopped");
      this.#publishState();
      if (!this.#isStopped) throw error;
      this.link.endTurn("dropped", { error: STOPPED });
    }
  }

  /** @param {import("claude-code").SessionState} state */
  onState(state) {
    if (this.#state.status === "waiting" && state.status !== "waiting") void this.dialogs.onNoLongerWaiting();
    this.#state = state;
    this.#publishState();
  }

  #publishState() {
    const isMenuOpen = this.#state.waitingFor === "dialog open";
    const besideMenu = this.#isTurnRunning ? "busy" : "idle";
    this.link.refusal = this.#isStopped ? STOPPED : isMenuOpen ? MENU_OPEN : "";
    this.link.setState(this.dialogs.isHolding ? "waiting" : isMenuOpen ? besideMenu : this.#state.status);
    this.link.changed();
  }

  /** @param {string} mode */
  onMode(mode) {
    this.link.details.mode = mode;
    if (this.#isTurnRunning) this.link.details.last_turn_mode = mode;
    this.link.changed();
  }

  /** @param {boolean} wasTurnRunning */
  onStop(wasTurnRunning) {
    this.#wasEscPressed ||= wasTurnRunning;
    this.onTyping();
  }

  onTyping() {
    this.link.noteTyping();
    this.dialogs.onTyping();
  }

  /** The desk has entered a prompt or a command, which lifts a Stop. */
  onEntered() {
    this.#wasEscPressed = false;
    this.#isStopped = false;
    this.onTyping();
    this.#publishState();
  }

  /** @param {string | undefined} agent A sub-agent, or nothing for the main turn. */
  isFromChat(agent) {
    return Boolean(agent ? this.#chat?.started.has(agent) : this.#chat?.turnId || this.#followUp);
  }

  /**
   * Returns the mode from chat that holds for the main turn or a sub-agent, or nothing.
   * @param {string | undefined} agent
   */
  chatModeOf(agent) {
    // A skill can run commands and sub-agents before its turn starts.
    const isStarting = this.link.hasOpenTurn && !this.#isTurnRunning;
    return this.#limits.modeOf(agent) || (isStarting && this.#chat?.prompt.mode) || "";
  }

  /**
   * @param {EventOf["tool.check"]} call
   * @param {import("claude-code").ToolCheckResult} verdict
   */
  checkTool(call, verdict) {
    const mode = this.chatModeOf(call.agentId);
    this.#limits.add(call.tool_use_id, mode);
    return ENFORCED_MODES.includes(mode) ? tighten(mode, this.link.details.mode, call, verdict) : verdict;
  }

  /**
   * Returns the model and the effort that chat chose. They apply to its own turn, and leave the terminal's alone.
   * @param {string} turnId
   * @returns {{model?: string, effort?: any}}
   */
  settingsFor(turnId) {
    if (this.#chat?.turnId !== turnId) return {};
    const { model, effort } = this.#chat.prompt;
    return { ...(model ? { model } : {}), ...(effort ? { effort } : {}) };
  }

  /**
   * Returns the mark of a chat message that is starting.
   * @param {EventOf["turn.start"]} turn
   */
  async onTurnStart({ text, turnId, agentId }) {
    const chat = this.#chat;
    if (agentId) {
      this.#limits.onSubAgentStart(agentId, this.chatModeOf(agentId));
      if (this.isFromChat(undefined)) chat?.started.add(agentId);
      return undefined;
    }
    this.#isTurnRunning = true;
    this.link.details.last_turn_mode = this.link.details.mode;
    this.#limits.onTurnStart(text, chat?.owns(text) ? chat.prompt.mode : undefined);
    if (chat?.owns(text)) {
      await chat.onStart(turnId);
      return text.includes(chat.mark) ? chat.mark : undefined;
    }
    const call = /^<task-notification>.*?<tool-use-id>(.*?)</s.exec(text)?.[1];
    this.#followUp = chat?.started.has(call) ? { texts: [], error: "" } : null;
    return undefined;
  }

  /** @param {EventOf["session.append"]} row */
  onRow({ message, door, origin, agentId }) {
    const isShellEscape = door !== "response" && String(message.content[0]?.text).startsWith("<bash-input>");
    if (origin.kind === "composer" || isShellEscape) this.onEntered();
    const chat = this.#chat;
    if (!chat || !this.isFromChat(agentId)) return;
    if (!agentId && chat.turnId && message.role === "user" && origin.kind !== "composer") {
      chat.wasCutShort ||= String(message.content[0]?.text).startsWith("[Request interrupted by user");
    }
    if (door === "delivery" && origin.kind === "composer") {
      this.#followUp = null; // the rest of such a turn answers the desk
      if (chat.turnId) this.link.addProgress({ kind: "joined" });
    }
    const isReply = door === "response" && origin.kind === "model" && origin.model !== "<synthetic>";
    if (!isReply && door !== "tool-result") return;
    const blocks = message.content.flatMap((block) => forTheRelay(block, !agentId));
    for (const block of blocks) {
      if (block.type === "tool_use") chat.started.add(block.id);
      if (block.type === "text" && isReply) (this.#followUp ?? chat).texts.push(block.text);
    }
    if (blocks.length && chat.turnId && fitsInAReport(blocks))
      this.link.addProgress({ kind: isReply ? "reply" : "results", content: blocks });
  }

  /** @param {{tool_name: string, tool_input: unknown, tool_response?: any, agent_id?: string}} call */
  onToolEnd({ tool_name, tool_input, tool_response, agent_id }) {
    this.dialogs.onToolEnd(tool_name, tool_input);
    const task = tool_response?.backgroundTaskId ?? (tool_response?.isAsync ? tool_response.agentId : undefined);
    this.#limits.add(task, this.chatModeOf(agent_id));
    if (task && this.isFromChat(agent_id)) this.#chat?.onBackgroundTask(task);
  }

  /** @param {string} error */
  onFailure(error) {
    const turn = this.#chat?.turnId ? this.#chat : this.#followUp;
    if (turn) turn.error = error;
  }

  /** @param {EventOf["turn.complete"]} turn */
  async onTurnComplete({ turnId, agentId, reason, usage }) {
    this.dialogs.onTurnEnd(agentId);
    this.#limits.onTurnEnd(agentId);
    if (agentId) {
      if (this.#chat?.turnId && this.isFromChat(agentId)) this.link.addProgress({ kind: "usage", tokens: usage });
      return;
    }
    this.#isTurnRunning = false;
    const status = STATUSES[reason] ?? "failed";
    if (this.#chat?.turnId === turnId) {
      const { cost, context, rateLimits } = await this.#engine.usage();
      const spent = cost && cost.usd - this.#costSoFar;
      this.#costSoFar = cost?.usd ?? 0;
      this.link.addProgress({ kind: "usage", tokens: usage, cost: spent, context, limits: rateLimits });
      await this.#chat.onEnd(status);
    } else if (this.#followUp) {
      this.link.addProgress({ kind: "follow_up", status, ...this.#followUp });
      this.#followUp = null;
    }
    this.link.directory = await this.#engine.root();
    this.#publishState();
  }
}

/**
 * Returns the block as progress needs it, or nothing. Images, thinking and a sub-agent's words are left out.
 * @param {any} block
 * @param {boolean} isMain
 * @returns {any[]}
 */
function forTheRelay(block, isMain) {
  if (block.type === "tool_result" && Array.isArray(block.content)) {
    return [{ ...block, content: block.content.filter((/** @type {any} */ part) => part.type === "text") }];
  }
  return block.type === "tool_use" || block.type === "tool_result" || (block.type === "text" && isMain) ? [block] : [];
}
