// @ts-check
// A room's settings: each agent's choices, conversation, usage, budgets and schedules, and the room itself.

import { atLeast, duration } from "../lib/format.js";
import { useLoaded } from "../lib/live.js";
import { button, Dialog, Outcome, sentence } from "../lib/parts.js";
import { h, useState } from "../lib/view.js";
import { RoomManagement } from "../review/managing.js";
import { Budgets, chart } from "./budgets.js";
import { useChanging } from "./changing.js";
import { Choosing } from "./choosing.js";
import { Schedules } from "./schedules.js";
import { agentPath, branchName, dollars, gauge, tokens } from "./summary.js";

/** @import { Agent, Room } from "../lib/types.js" */
/** @import { Context, Summary, Totals } from "./summary.js" */

/** @param {Totals} totals */
function spent({ turns, input_tokens, output_tokens, cost }) {
  const counted = `${turns || "No"} turn${turns === 1 ? "" : "s"}`;
  if (input_tokens === null) return turns ? `${counted}, with no figures from the agent` : counted;
  const price = cost ? `, ${dollars(cost)}` : "";
  return `${counted}, ${tokens(input_tokens)} tokens in and ${tokens(output_tokens ?? 0)} out${price}`;
}

/** @param {Context | null} context */
function howFull(context) {
  if (!context) return "Not known until a turn reports it";
  const { used, size } = context;
  if (!size) return `${tokens(used)} tokens`;
  return [gauge(used, size), `${Math.round((used / size) * 100)}% full, ${tokens(used)} of ${tokens(size)}`];
}

/**
 * @param {Summary} summary
 * @param {Agent | undefined} agent
 */
function details({ branch, context, usage, is_external, has_own_threads }, agent) {
  const facts = {
    Directory: agent?.directory && h("code", {}, agent.directory),
    Branch: branch && h("code", {}, branchName(branch)),
    Context: has_own_threads ? "Each thread has its own" : !is_external && howFull(context),
    "Last hour": usage && spent(usage.last_hour),
    Today: usage && spent(usage.today),
    Quota: usage?.quota && `${usage.quota} (${duration(usage.quota_age)} ago)`,
  };
  const rows = Object.entries(facts).map(([fact, value]) => value && [h("dt", {}, fact), h("dd", {}, value)]);
  return h("dl", {}, rows);
}

/** @param {{ room: string, agent: Summary }} props */
function ConversationButtons({ room, agent }) {
  const { outcome, change } = useChanging(room, agent.name);
  /**
   * @param {string} action
   * @param {string} question
   */
  const run = (action, question) => !outcome.isBusy && confirm(question) && change(action, {});
  const compact = () => run("compact", `Make room? ${agent.name} will keep only a summary of this conversation.`);
  const startNew = () => run("new", `Start a new conversation? ${agent.name} will not remember this one.`);
  return [
    h(
      "div",
      { class: "conversation-buttons" },
      atLeast(agent.role, "operator") && !agent.has_own_threads && button("Compact", compact),
      agent.role === "owner" && button("New conversation", startNew),
    ),
    h(Outcome, outcome),
  ];
}

/** @param {{ room: string, agent: Summary }} props */
function Automation({ room, agent: { name, role } }) {
  const { data, problem } = useLoaded(agentPath(room, name, "automation"));
  if (!data) return problem && h("p", { class: "problem", role: "alert" }, sentence(problem));
  const isOperator = atLeast(role, "operator");
  return [
    isOperator && chart(data.days),
    h(Budgets, { room, agent: name, budgets: data.budgets, isOwner: role === "owner" }),
    isOperator && h(Schedules, { room, agent: name, schedules: data.schedules, profiles: data.profiles }),
  ];
}

/**
 * @param {Room} room
 * @param {Summary} agent
 */
function section(room, agent) {
  const props = { room: room.name, agent };
  const status = room.agents.find(({ name }) => name === agent.name);
  return h(
    "section",
    { key: agent.name, class: "agent-settings", "aria-label": `Settings of ${agent.name}` },
    agent.is_external ? h("p", { class: "note" }, "An external agent has no settings here.") : h(Choosing, props),
    h("h3", {}, "Conversation"),
    details(agent, status),
    !agent.is_external && h(ConversationButtons, props),
    h(Automation, props),
  );
}

/** @param {{ room: Room, summaries: Summary[] | null, problem: string, onClose: () => void }} props */
export function SettingsPanel({ room, summaries, problem, onClose }) {
  const [picked, setPicked] = useState("");
  const agents = summaries ?? [];
  const agent = agents.find(({ name }) => name === picked) ?? agents[0];
  const picker = agents.map(({ name }) =>
    button(`@${name}`, () => setPicked(name), { key: name, "aria-pressed": name === agent.name }),
  );
  return h(
    Dialog,
    { title: "Settings", class: "settings", onClose },
    problem && h("p", { class: "problem", role: "alert" }, sentence(problem)),
    agents.length > 1 && h("div", { class: "agent-picker", role: "group", "aria-label": "Agent" }, picker),
    summaries?.length === 0 && h("p", { class: "note" }, "No agent is attached to this room."),
    agent && section(room, agent),
    h(RoomManagement, { room }),
  );
}
