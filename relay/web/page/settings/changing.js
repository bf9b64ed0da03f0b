// @ts-check
// What the forms and buttons of an agent's settings share.

import { call, messageOf } from "../lib/api.js";
import { h, useState } from "../lib/view.js";
import { agentPath } from "./summary.js";

/** @import { Children } from "../lib/view.js" */

/**
 * Return how the latest change went, and a function that makes one and says whether it worked.
 * @param {string} room
 * @param {string} agent
 */
export function useChanging(room, agent) {
  const [outcome, setOutcome] = useState({ isBusy: false, done: "", problem: "" });
  /**
   * @param {string} path
   * @param {object} body
   * @param {(answer: string) => string} [toShow] This makes what is shown from the relay's answer.
   */
  async function change(path, body, toShow = (answer) => answer) {
    if (outcome.isBusy) return false;
    setOutcome({ isBusy: true, done: "", problem: "" });
    try {
      const { answer } = await call(agentPath(room, agent, path), body);
      setOutcome({ isBusy: false, done: toShow(answer), problem: "" });
      return true;
    } catch (failure) {
      setOutcome({ isBusy: false, done: "", problem: messageOf(failure) });
      return false;
    }
  }
  return { outcome, change };
}

/**
 * Return a form that is emptied once `send` has worked. After a refusal, it keeps what was typed.
 * @param {string} label
 * @param {(fields: FormData) => Promise<boolean>} send
 * @param {Children[]} children
 */
export function form(label, send, ...children) {
  /** @param {SubmitEvent} event */
  async function onSubmit(event) {
    event.preventDefault();
    const element = /** @type {HTMLFormElement} */ (event.currentTarget);
    if (await send(new FormData(element))) element.reset();
  }
  return h("form", { class: "automation-form", "aria-label": label, onSubmit }, ...children);
}

/**
 * @param {string} label
 * @param {string} name
 * @param {[value: string, words: string][]} choices
 */
export function select(label, name, choices) {
  const options = choices.map(([value, words]) => h("option", { value }, words));
  return h("select", { name, "aria-label": label }, options);
}
