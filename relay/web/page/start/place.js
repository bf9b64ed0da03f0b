// @ts-check
// Where an agent goes: a new room, a room that exists, or a channel of a chat service.

import { useRooms } from "../lib/live.js";
import { roomLink } from "../lib/routes.js";
import { h } from "../lib/view.js";
import { field, input, select } from "./fields.js";

/** @import { Wanted } from "./attaching.js" */
/** @typedef {{ kind: "new" | "room" | "chat", channel: string, name: string, owner: string, mode: string }} Place */

const ROOM = "room:";

/**
 * Return the place that the address names, as in `#/new`, `#/new/room:shop` or `#/new/other`.
 * @param {string} named
 * @returns {Place}
 */
export function placeFor(named) {
  const blank = { channel: "", name: "", owner: "", mode: "mention" };
  if (!named) return { ...blank, kind: "new" };
  if (named.startsWith(ROOM)) return { ...blank, kind: "room", channel: named };
  return { ...blank, kind: "chat", channel: named === "other" ? "" : named };
}

/**
 * @param {Place} place
 * @returns {Wanted}
 */
export function wantedAt({ kind, channel, name, owner, mode }) {
  const written = channel.trim();
  if (kind === "room") return { channel, name, joins: true };
  if (kind === "new") return { channel: written && ROOM + written.replace(/^room:/i, "").replace(/\s+/g, "-"), name };
  const isRoomName = /^[^:#@]+$/.test(written) && !owner.trim();
  return { channel: isRoomName ? ROOM + written : written, name, owner, mode };
}

/** @param {{ place: Place, onChange: (place: Place) => void }} props */
export function PlaceFields({ place, onChange }) {
  const rooms = useRooms();
  /** @param {"channel" | "name" | "owner" | "mode"} key */
  const setter = (key) => (/** @type {string} */ value) => onChange({ ...place, [key]: value });
  const agentName = field("Agent's name", input(place.name, setter("name"), { placeholder: "the runtime's name" }));
  if (place.kind === "chat") {
    const modes = select(place.mode, setter("mode"), [
      ["mention", "when mentioned"],
      ["dedicated", "every message"],
    ]);
    return h(
      "div",
      { class: "fields place" },
      field("Channel", input(place.channel, setter("channel"), { placeholder: "slack:#dev, discord:#dev or a link" })),
      field("Owner", input(place.owner, setter("owner"), { placeholder: "their id on that service" })),
      agentName,
      field("In chat it answers", modes),
    );
  }
  if (place.kind === "room") {
    const name = place.channel.slice(ROOM.length);
    const title = rooms.find((room) => room.name === name)?.title ?? name;
    return [
      h("p", {}, "The agent joins the room ", h("a", { href: roomLink(name) }, title), "."),
      h("div", { class: "fields place" }, agentName),
    ];
  }
  const roomName = input(place.channel, setter("channel"), { placeholder: "the directory's name", maxLength: 45 });
  return h(
    "details",
    {},
    h("summary", {}, "Name the room, or attach to a chat service"),
    h("div", { class: "fields place" }, field("Room's name", roomName), agentName),
    h("p", {}, h("a", { href: "#/new/other" }, "Attach to a channel instead")),
  );
}
