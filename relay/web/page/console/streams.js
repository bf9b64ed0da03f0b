// @ts-check
// Participants: when each was last seen, its output, and its deliveries.

import { Header } from "../frame/header.js";
import { duration } from "../lib/format.js";
import { useLoaded } from "../lib/live.js";
import { clock, pill, sentence, table } from "../lib/parts.js";
import { h, useEffect, useMemo, useReducer } from "../lib/view.js";
import { useFollowed } from "./following.js";
import { Output } from "./output.js";

/** @import { Delivery } from "./following.js" */

/**
 * @typedef {object} Participant
 * @property {string} id
 * @property {string} label
 * @property {string} token It is empty for an attached agent.
 * @property {string} person
 * @property {number} seen_at
 * @property {boolean} is_present
 * @property {number | null} silent_for It is null for an attached agent, which sends no heartbeat.
 * @property {boolean} has_left
 * @property {number} waiting
 */

const STALE_SECONDS = 300;
const MOST_PARTICIPANTS = 200;
const MOST_DELIVERIES = 50;
const NOBODY =
  "Nobody has joined. A script or an agent joins through the API, with a token from `relay token create NAME --kind agent`.";

/**
 * Silence brings no push, so this keeps its own time.
 * @param {{ participant: Participant }} props
 */
function Presence({ participant }) {
  const [, redraw] = useReducer((count) => count + 1, 0);
  const loadedAt = useMemo(() => Date.now(), [participant]);
  useEffect(() => {
    const timer = setInterval(redraw, 5000);
    return () => clearInterval(timer);
  }, []);
  if (participant.has_left) return pill("Left");
  if (participant.silent_for === null) return participant.is_present ? pill("Live") : null;
  const silence = participant.silent_for + (Date.now() - loadedAt) / 1000;
  return pill(silence < STALE_SECONDS ? "Live" : `Stale for ${duration(silence)}`);
}

/** @param {Participant} participant */
function about({ token, person, seen_at, waiting }) {
  const notes = waiting > 0 && ` · ${waiting} unread note${waiting === 1 ? "" : "s"}`;
  return [`${token ? `Token ${token}` : "Attached agent"}, for ${person} · last seen `, clock(seen_at), notes];
}

/** @param {Participant} participant */
function entry(participant) {
  const head = h("span", { class: "card-head" }, h("b", {}, participant.label), h(Presence, { participant }));
  const link = h("a", { href: `#/streams/${participant.id}`, class: "card" }, head, h("small", {}, about(participant)));
  return h("li", { key: participant.id }, link);
}

/** @param {Delivery} delivery */
function deliveryRow({ id, created_at, sender, recipient, state, acknowledged_at }) {
  const outcome = [pill(state), " ", acknowledged_at && clock(acknowledged_at)];
  return { key: id, cells: [clock(created_at), sender, recipient, outcome] };
}

/** @param {{ id: string, participant: Participant | undefined }} props */
function OneStream({ id, participant }) {
  const { label, lines, dropped, deliveries, problem } = useFollowed(id);
  const notes =
    deliveries.length > 0
      ? table(["Sent", "From", "To", "State"], deliveries.map(deliveryRow))
      : h("p", { class: "note" }, "No notes.");
  return [
    problem && h("p", { class: "problem", role: "alert" }, sentence(problem)),
    label && [
      h(
        "div",
        { class: "card-head stream-head" },
        h("h2", {}, `Output of ${label}`),
        participant && h(Presence, { participant }),
      ),
      h("p", { class: "note about-stream" }, participant && about(participant)),
      h(Output, { lines, dropped }),
      h("h2", {}, "Deliveries"),
      notes,
      deliveries.length >= MOST_DELIVERIES && h("p", { class: "note" }, `These are the latest ${MOST_DELIVERIES}.`),
    ],
  ];
}

/** @param {{ name: string }} props The name is a participant's id, or "" for the list. */
export function StreamsView({ name: id }) {
  /** @type {{ data: Participant[] | null, problem: string }} */
  const { data: everyone, problem } = useLoaded("streams");
  const list = [
    h("h2", {}, "Participants"),
    problem && h("p", { class: "problem", role: "alert" }, sentence(problem)),
    everyone?.length === 0 && h("p", { class: "note" }, sentence(NOBODY)),
    everyone?.length === MOST_PARTICIPANTS &&
      h("p", { class: "note" }, `These are the ${MOST_PARTICIPANTS} that were seen last.`),
    h("ul", { class: "participants" }, everyone?.map(entry)),
  ];
  const body = id ? h(OneStream, { id, participant: everyone?.find((each) => each.id === id) }) : list;
  return [
    h(Header, { title: "Streams" }, id && h("a", { class: "button", href: "#/streams" }, "All participants")),
    h("div", { class: "console" }, h("div", { class: "column" }, body)),
  ];
}
