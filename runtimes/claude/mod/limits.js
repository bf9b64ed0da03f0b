// Holds chat's turns to the mode that chat chose. The terminal's own mode is never changed, so nothing needs putting back.

export const ENFORCED_MODES = ["read-only", "ask"];

const READING_TOOLS = ["Read", "Grep", "Glob", "AskUserQuestion", "ToolSearch"];
// These change no file, and a sub-agent's own calls are checked in turn.
const UNASKED_TOOLS = ["Agent", "TodoWrite", "TaskCreate", "TaskUpdate", "TaskGet", "TaskList", "TaskStop"];
// The mod could not tell the work that these start from the desk's own.
const UNTRACEABLE_TOOLS = ["CronCreate", "ScheduleWakeup", "SetGoal", "Workflow"];
const MODES_THAT_ASK = ["plan", "dontAsk", "default"];
const READ_ONLY = "This turn is read-only, as chat asked. Change nothing, and say what you would have done.";
const UNTRACEABLE = "Chat is in the mode `ask`, and that work would run outside it. Do it in this turn instead.";
const ASK = "Chat is in the mode `ask`, so this needs approval.";

/**
 * Returns whether a turn would be in chat's mode. Those that the mod does not enforce must be the terminal's own.
 * @param {string | undefined} chatMode
 * @param {string} terminalMode
 */
export function canRunIn(chatMode, terminalMode) {
  if (!chatMode || ENFORCED_MODES.includes(chatMode)) return true;
  return terminalMode === (chatMode === "accept-edits" ? "acceptEdits" : chatMode);
}

/**
 * Returns Claude Code's verdict on a tool call, made as strict as chat's mode needs. It never allows more.
 * @param {string} chatMode
 * @param {string} terminalMode
 * @param {import("claude-code").EventOf["tool.check"]} call
 * @param {import("claude-code").ToolCheckResult} verdict
 * @returns {import("claude-code").ToolCheckResult}
 */
export function tighten(chatMode, terminalMode, call, verdict) {
  if (verdict.decision === "deny") return verdict;
  // A terminal searches with shell commands, and has no tool for that.
  const onlyReads = READING_TOOLS.includes(call.tool) || (call.tool === "Bash" && call.isReadOnly);
  if (chatMode === "read-only") return onlyReads ? verdict : { decision: "deny", reason: READ_ONLY };
  if (MODES_THAT_ASK.includes(terminalMode)) return verdict;
  if (UNTRACEABLE_TOOLS.includes(call.tool)) return { decision: "deny", reason: UNTRACEABLE };
  const needsNoApproval = onlyReads || UNASKED_TOOLS.includes(call.tool) || verdict.rule;
  // A request that a mod has worded goes to a person, and not to the classifier of auto mode.
  return verdict.decision === "allow" && needsNoApproval ? verdict : { decision: "ask", reason: ASK };
}

/** Remembers which work began in one of chat's modes. Sub-agents and background commands can outlast their turn. */
export class Limits {
  /** The mode of the main turn that is running, or nothing. */
  #current = "";
  /** @type {Map<string, string>} The modes of tool calls and sub-agents, by id. */
  #started = new Map();
  /** @type {Map<string, string>} The modes of the sub-agents that are running in one. */
  #running = new Map();

  /**
   * @param {string} text
   * @param {string | undefined} chatMode The mode of the message from chat, if this is its turn.
   */
  onTurnStart(text, chatMode) {
    const calls = text.startsWith("<task-notification>") ? [...text.matchAll(/<tool-use-id>(.*?)</g)] : [];
    this.#current = chatMode || calls.map(([, id]) => this.#started.get(id ?? "")).find(Boolean) || "";
  }

  /**
   * Notes a sub-agent's turn. Claude Code does not name its parent, so it takes the mode of any that could be that.
   * @param {string} agent
   * @param {string} known The mode that it is known to have, or nothing.
   */
  onSubAgentStart(agent, known) {
    const mode = known || [...this.#running.values()][0];
    if (!mode) return;
    this.#started.set(agent, mode);
    this.#running.set(agent, mode);
  }

  /** @param {string | undefined} agent The sub-agent whose turn has ended, or nothing for the main turn. */
  onTurnEnd(agent) {
    if (agent) this.#running.delete(agent);
    else this.#current = "";
  }

  /**
   * Notes a tool call or a sub-agent that has started in this mode.
   * @param {string | undefined} id
   * @param {string} mode
   */
  add(id, mode) {
    if (id && mode) this.#started.set(id, mode);
  }

  /**
   * Returns the mode of the main turn or of a sub-agent, or nothing if it has the terminal's permissions.
   * @param {string | undefined} agent
   */
  modeOf(agent) {
    return this.#started.get(agent ?? "") ?? this.#current;
  }
}
