// @ts-check
// An agent's schedules, and the form that adds one.

import { button, Outcome, sentence } from "../lib/parts.js";
import { h } from "../lib/view.js";
import { form, select, useChanging } from "./changing.js";

/**
 * relay/hub/features/schedules/operating.py defines this.
 * @typedef {{ id: number, text: string, when: string, options: string[], state: string, next_at: number | null }} Schedule
 */

const FLAGS = {
  is_fresh: "Give each run a new conversation",
  is_quiet: "Post only if there is something to report",
  is_read_only: "Let it change nothing",
};

/**
 * @param {Schedule} schedule
 * @param {(id: number, action: string) => unknown} act
 */
function item({ id, text, when, options, state, next_at }, act) {
  const remove = () => confirm(`Remove schedule ${id}?`) && act(id, "remove");
  const times = [when[0].toUpperCase() + when.slice(1), ...options].join("; ");
  return h(
    "li",
    { key: id, "aria-label": `Schedule ${id}` },
    h("p", { class: "task" }, text),
    h("p", { class: "note" }, sentence(`Schedule ${id}. ${times}. ${state}`)),
    h(
      "div",
      { class: "conversation-buttons" },
      next_at === null ? button("Resume", () => act(id, "resume")) : button("Pause", () => act(id, "pause")),
      button("Run now", () => act(id, "run")),
      button("Remove", remove),
    ),
  );
}

/** @param {string[]} profiles */
function inputs(profiles) {
  const when = { name: "when", required: true, placeholder: "weekdays 9am, in 2h, every 30m", autocapitalize: "off" };
  /** @type {[string, string][]} */
  const choices = [["", "The agent's own model"]];
  for (const name of profiles) choices.push([name, `The profile ${name}`]);
  return [
    h("label", { class: "labelled" }, "When", h("input", when)),
    h("label", { class: "labelled" }, "Task", h("textarea", { name: "text", required: true, rows: 2 })),
    Object.entries(FLAGS).map(([name, words]) =>
      h("label", { class: "flag" }, h("input", { type: "checkbox", name }), words),
    ),
    profiles.length > 0 && select("Profile", "profile", choices),
    h("button", { type: "submit" }, "Add schedule"),
  ];
}

/** @param {{ room: string, agent: string, schedules: Schedule[], profiles: string[] }} props */
export function Schedules({ room, agent, schedules, profiles }) {
  const { outcome, change } = useChanging(room, agent);
  /**
   * @param {number} id
   * @param {string} action
   */
  const act = (id, action) =>
    change("schedule-actions", { id, action }, () => (action === "run" ? "It runs now." : "Done."));
  /** @param {FormData} fields */
  function add(fields) {
    const flags = Object.fromEntries(Object.keys(FLAGS).map((name) => [name, fields.has(name)]));
    const [when, text, profile] = ["when", "text", "profile"].map((name) => fields.get(name) ?? "");
    return change("schedules", { when, text, profile, ...flags }, (answer) => answer.split("\n").at(-1) ?? "");
  }
  const items = schedules.map((schedule) => item(schedule, act));
  return [
    h("h3", {}, "Schedules"),
    h("ul", { class: "automation-list" }, items),
    h("details", {}, h("summary", {}, "New schedule"), form("New schedule", add, inputs(profiles))),
    h(Outcome, outcome),
  ];
}
