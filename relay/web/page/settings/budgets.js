// @ts-check
// The budgets that count an agent's turns, the form that sets one, and the chart of its last 30 days.

import { button, Outcome } from "../lib/parts.js";
import { h } from "../lib/view.js";
import { form, select, useChanging } from "./changing.js";
import { dollars, gauge, tokens } from "./summary.js";

/**
 * relay/hub/features/budgets/operating.py defines this.
 * @typedef {object} Budget
 * @property {string} agent
 * @property {string} person
 * @property {string} period
 * @property {string} unit
 * @property {number} amount
 * @property {number | null} used
 * @property {string} description
 * @property {boolean} may_change
 */

/** @typedef {{ date: string, turns: number, tokens: number, cost: number }} Day */

/** @param {string} date */
const dayName = (date) => new Date(`${date}T12:00`).toLocaleDateString([], { month: "short", day: "numeric" });

/** @param {{ tokens: number, cost: number }} used */
const amountOf = (used) => `${tokens(used.tokens)} tokens${used.cost ? `, ${dollars(used.cost)}` : ""}`;

/** @param {Day[]} days */
export function chart(days) {
  const busiest = days.reduce((one, other) => (other.tokens > one.tokens ? other : one));
  if (!busiest.tokens) return h("p", { class: "note" }, "No tokens have been counted in the last 30 days.");
  const total = { tokens: 0, cost: 0 };
  const bars = days.map((day) => {
    total.tokens += day.tokens;
    total.cost += day.cost;
    const height = day.tokens ? `max(2px, ${(day.tokens / busiest.tokens) * 100}%)` : "0";
    return h("div", { title: `${dayName(day.date)}: ${amountOf(day)}` }, h("span", { style: { height } }));
  });
  const caption = `Last 30 days: ${amountOf(total)}. The most was ${amountOf(busiest)}, on ${dayName(busiest.date)}.`;
  return h(
    "figure",
    { class: "usage-chart" },
    h("div", { class: "bars", "aria-hidden": true }, bars),
    h("div", { class: "axis", "aria-hidden": true }, h("span", {}, dayName(days[0].date)), h("span", {}, "Today")),
    h("figcaption", { class: "note" }, caption),
  );
}

/** @param {string} agent */
function inputs(agent) {
  const amount = { name: "amount", required: true, placeholder: "500k", "aria-label": "Amount", autocapitalize: "off" };
  return h(
    "div",
    { class: "budget-fields" },
    h("input", amount),
    select("Unit", "unit", [
      ["tokens", "tokens"],
      ["dollars", "dollars"],
    ]),
    select("Period", "period", [
      ["day", "a day"],
      ["week", "a week"],
      ["month", "a month"],
      ["turn", "a turn"],
    ]),
    select("Whose turns", "agent", [
      ["", "for all agents here"],
      [agent, `for ${agent}`],
    ]),
    h("button", { type: "submit" }, "Set budget"),
  );
}

/** @param {{ room: string, agent: string, budgets: Budget[], isOwner: boolean }} props */
export function Budgets({ room, agent, budgets, isOwner }) {
  const { outcome, change } = useChanging(room, agent);
  const items = budgets.map(({ agent: whose, person, period, unit, amount, used, description, may_change }) => {
    const remove = () => confirm("Remove this budget?") && change("budgets", { agent: whose, person, period, unit });
    return h(
      "li",
      { key: `${whose} ${person} ${period} ${unit}` },
      h("p", {}, used !== null && gauge(used, amount), description),
      may_change && button("Remove", remove),
    );
  });
  /** @param {FormData} fields */
  const set = (fields) => change("budgets", Object.fromEntries(fields), () => "The budget is set.");
  return [
    h("h3", {}, "Budgets"),
    items.length ? h("ul", { class: "automation-list" }, items) : h("p", { class: "note" }, "There is no budget."),
    isOwner && form("Set a budget", set, inputs(agent)),
    h(Outcome, outcome),
  ];
}
