// Attaches the session while a turn runs: for `/relay-attach`, and for a `!relay attach --here` that Claude Code queues.

const TIMEOUT_MS = 120_000;
const ENTER_MS = 2000; // Enter empties the prompt box just before its text is queued
// A command with any shell operator is left to the queue, because its other parts would run twice.
const PLAIN_ATTACH = /^(?=.* --here( |$))([\w./~+-]*\/)?relay +attach [\p{L}\p{N} _:#@=.,/~'"+-]*$/u;

/** @type {import("claude-code").CommandSpec} */
export const ATTACH_COMMAND = {
  name: "relay-attach",
  description: "Attach this session to chat, even while a turn runs",
  argumentHint: "[CHANNEL] [--owner PERSON]",
  immediate: true,
  isTerminalOnly: true,
};

/**
 * Runs `relay attach --here`, and returns what to show. Only a person at the terminal may choose who gets the session.
 * @param {import("claude-code").CommandRunInput} command
 * @param {string} session
 * @param {import("claude-code").EngineInterface["process"]["run"]} run
 */
export async function attach({ origin, args }, session, run) {
  if (origin.kind !== "composer") return "Nothing was attached. This command must be typed at the terminal.";
  // A shell reads the arguments, so that they mean the same as after `!relay attach --here`.
  return runInShell(`relay attach --here ${args}`, session, run);
}

/**
 * @param {string} command
 * @param {string} session
 * @param {import("claude-code").EngineInterface["process"]["run"]} run
 */
export async function runInShell(command, session, run) {
  const options = { env: { CLAUDE_CODE_SESSION_ID: session }, stdin: "", timeoutMs: TIMEOUT_MS };
  const { exitCode, stdout, stderr } = await run(["sh", "-c", command], options);
  if (exitCode === 127) return "Nothing was attached yet. Put `relay` on the PATH that Claude Code is started with.";
  return `${stdout}${stderr}`.trim();
}

/**
 * Follows the prompt box, because a queued text does not say who wrote it, or that it is a shell command.
 * It is a person's `!` command if it has just left the box, and was not submitted as a prompt.
 */
export class Draft {
  #text = "";
  #emptiedAt = 0;

  /** @param {string} text */
  onChange(text) {
    if (text) this.#text = text.replace(/^!/, "").trim();
    this.#emptiedAt = text ? 0 : this.#emptiedAt || Date.now();
  }

  forget() {
    this.#text = "";
  }

  /**
   * Returns whether a queued text is an attach command that was entered here. This is true only once each time.
   * @param {string} queued
   */
  takeAttachCommand(queued) {
    const isRecent = !this.#emptiedAt || Date.now() - this.#emptiedAt < ENTER_MS;
    if (!isRecent || queued !== this.#text || !PLAIN_ATTACH.test(queued)) return false;
    this.forget();
    return true;
  }
}
