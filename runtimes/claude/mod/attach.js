// The command `/relay-attach`. It runs at once, whereas Claude Code holds `!relay attach --here` until a turn ends.

const TIMEOUT_MS = 120_000;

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
  const options = { env: { CLAUDE_CODE_SESSION_ID: session }, stdin: "", timeoutMs: TIMEOUT_MS };
  const { exitCode, stdout, stderr } = await run(["sh", "-c", `relay attach --here ${args}`], options);
  if (exitCode === 127) return "Nothing was attached. Put `relay` on the PATH that Claude Code is started with.";
  return `${stdout}${stderr}`.trim();
}
