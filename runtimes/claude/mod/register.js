// The Claude Code mod that shares a terminal with chat. This file only connects Claude Code's events and calls to
// `SharedTerminal`. Checked against Claude Code 2.1.358.

import { ADDRESS_FILE } from "./address.js";
import { ATTACH_COMMAND, attach, Draft, runInShell } from "./attach.js";
import { SharedTerminal } from "./terminal.js";

const CALL_TIMEOUT_MS = 60_000;

/**
 * This stays null in `claude -p` and under the SDK, where the mod must do nothing.
 * @type {SharedTerminal | null}
 */
let terminal = null;
let isInteractive = false;
const draft = new Draft();

/**
 * @param {import("claude-code").EngineInterface} $
 * @returns {import("./terminal.js").Engine}
 */
function engineOf($) {
  return {
    post: async (path, body) => {
      const socketPath = await $.fs.read(ADDRESS_FILE);
      return $.http.fetch(`http://relay${path}`, { method: "POST", body, socketPath, timeoutMs: CALL_TIMEOUT_MS });
    },
    after: (ms, then) => $.clock.after(ms, then),
    submit: (text, wait) => $.prompt.submit({ text, asUser: true, wait }),
    runSkill: (command, args) => $.command.run({ command, args }),
    compact: () => $.session.compact(),
    abort: (turnId) => $.turn.abort({ turnId }),
    stopTask: (id) => $.tool.call({ tool: "TaskStop", task_id: id }),
    usage: () => $.session.usage(),
    root: () => $.session.root(),
    info: () => $.session.info(),
    showStatus: (text) => $.ui.status(text),
  };
}

/**
 * Starts to share the session that the terminal has now. `/clear` and `/resume` change it.
 * @param {import("claude-code").EngineInterface} $
 */
async function shareSession($) {
  const session = await $.session.id();
  const directory = await $.session.root();
  const mode = await $.state.get({ plugin: "engine", key: "mode" });
  const { state } = await $.session.info();
  if (terminal?.link.session === session) return;
  void terminal?.close();
  terminal = new SharedTerminal(engineOf($), session, directory);
  terminal.onMode(mode.value ?? "");
  terminal.onState(state ?? { status: "idle" });
  terminal.link.start();
}

/**
 * Waits until the prompt is in the session's file, so that after a crash a missing mark proves that nothing ran.
 * @param {import("claude-code").EngineInterface} $
 * @param {string} mark
 */
async function untilStored($, mark) {
  const { transcriptPath } = await $.session.info();
  const script = 'for _ in $(seq 100); do grep -qF -e "$1" -- "$2" && break; sleep 0.02; done';
  await $.process.run(["sh", "-c", script, "sh", mark, transcriptPath]);
}

/**
 * Runs a queued `!relay attach --here` now. When the queue runs it again, the command sees that it has already run.
 * @param {import("claude-code").EngineInterface} $
 * @param {string} command
 */
async function attachAtOnce($, command) {
  const text = await runInShell(command, await $.session.id(), (argv, options) => $.process.run(argv, options));
  for (const line of text.split("\n")) $.ui.log(line);
}

/** @type {import("claude-code").Register} */
export const register = (on) => {
  on("session.start", async ($, e, next) => {
    isInteractive = e.isInteractive;
    if (isInteractive) {
      await shareSession($);
      await $.command.register(ATTACH_COMMAND);
    }
    return next(e);
  });
  on("classic.SessionStart", async ($, e, next) => {
    if (isInteractive) await shareSession($);
    return next(e);
  });
  on("session.end", (_, e, next) => {
    void terminal?.close();
    terminal = null;
    return next(e);
  });
  on("session.state", (_, e, next) => {
    terminal?.onState(e);
    return next(e);
  });
  on("state.set", { plugin: "engine", key: "mode" }, (_, e, next) => {
    terminal?.onMode(e.value ?? "");
    return next(e);
  });
  on("session.stop", (_, e, next) => {
    terminal?.onStop(e.isTurnRunning);
    return next(e);
  });
  on("prompt.edit", (_, e, next) => {
    terminal?.onTyping();
    // This does not wait for the edit's result, because Enter may come in the same burst of keys.
    draft.onChange(e.text.slice(0, e.start) + e.inputText + e.text.slice(e.end));
    return next(e);
  });
  on("prompt.change", (_, e, next) => {
    draft.onChange(e.text);
    return next(e);
  });
  on("prompt.submit", (_, e, next) => {
    if (e.origin.kind === "composer") draft.forget();
    return next(e);
  });
  on("session.append", { door: "queue" }, ($, e, next) => {
    const text = String(e.message.content[0]?.text).trim();
    if (terminal && draft.takeAttachCommand(text)) $.clock.after(0, () => attachAtOnce($, text));
    return next(e);
  });
  on("command.run", (_, e, next) => {
    if (e.origin.kind === "composer") terminal?.onEntered();
    return next(e);
  });
  on("command.run", { command: "relay-attach" }, async ($, e) => {
    const text = await attach(e, await $.session.id(), (argv, options) => $.process.run(argv, options));
    for (const line of text.split("\n")) $.ui.log(line); // this shows at once, and the model never reads it
    return {};
  });
  on("turn.start", async ($, e, next) => {
    const mark = await terminal?.onTurnStart(e);
    if (mark) await untilStored($, mark);
    return next(e);
  });
  on("turn.step", async function* (_, e, next) {
    return yield* next({ ...e, ...terminal?.settingsFor(e.turnId) });
  });
  on("session.append", (_, e, next) => {
    terminal?.onRow(e);
    return next(e);
  });
  on("classic.StopFailure", (_, e, next) => {
    if (!e.agent_id) terminal?.onFailure(`${e.last_assistant_message ?? ""} (${e.error})`);
    return next(e);
  });
  on("turn.complete", async (_, e, next) => {
    await terminal?.onTurnComplete(e);
    return next(e);
  });
  on("tool.check", async (_, e, next) => {
    const verdict = await next(e);
    const isOwnStop = e.tool === "TaskStop" && next.origin.plugin !== "engine";
    return terminal && !isOwnStop ? terminal.checkTool(e, verdict) : verdict;
  }).catch((_, e, next) => (terminal?.chatModeOf(e.agentId) ? { decision: "deny" } : next(e))); // else the call would run
  on("tool.run", { tool: "Bash" }, (_, e, next) => {
    terminal?.dialogs.onCommandStart(e.command);
    return next(e);
  });
  on("classic.PostToolUse", (_, e, next) => {
    terminal?.onToolEnd(e);
    return next(e);
  });
  on("classic.PostToolUseFailure", (_, e, next) => {
    terminal?.onToolEnd(e);
    return next(e);
  });
  on("classic.PermissionRequest", async ($, e, next) => {
    const dialogs = terminal?.dialogs;
    if (!terminal || !dialogs) return next(e);
    const dialog = dialogs.add(e, terminal.isFromChat(e.agent_id));
    next.signal.addEventListener("abort", () => dialogs.onAnsweredAtDesk(dialog));
    try {
      // The user's own hooks come first, so that chat cannot allow what one of them would deny.
      const fromOtherHooks = await next(e);
      if (fromOtherHooks.decision) return fromOtherHooks;
      dialogs.offer(dialog);
      // A hook is dropped once it has waited some seconds, unless a call to Claude Code is under way meanwhile.
      while (dialogs.isOpen(dialog)) await Promise.race([dialog.closed, $.process.run(["sleep", "5"])]);
      return dialog.decision ? { decision: dialog.decision } : fromOtherHooks;
    } finally {
      dialogs.close(dialog);
    }
  });
};
