// Agent Relay's extension for pi. It lets chat use the session that is open in this terminal.
// `relay plugin install pi` wrote this folder, and `relay plugin uninstall pi` removes it.

import { SharedSession } from "./session.js";

/** @param {import("@earendil-works/pi-coding-agent").ExtensionAPI} pi */
export default function (pi) {
  // pi loads its extensions again for each session, so this one never sees a second.
  const stop = pi.on("session_start", (_event, context) => {
    stop();
    if (context.mode === "tui") new SharedSession(pi, context).start();
  });
}
