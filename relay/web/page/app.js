// The frame: which view is open, the sidebar, and the theme.

import { follow, signIn, signOut } from "./api.js";
import { fill, h, roomLink, sentence, toast } from "./dom.js";
import { newRoomView } from "./new-room.js";
import { overviewView } from "./overview.js";
import { roomView } from "./room.js";
import { streamsView } from "./streams.js";
import * as unsent from "./unsent.js";

const THEMES = ["auto", "light", "dark"];
const $ = (selector) => document.querySelector(selector);
const isAttached = (room) => Boolean(room.agent) && room.agent.state !== "Detached";

let rooms = null;
let view = null;

function route() {
  if (!rooms) return;
  if (!/^#\/(new|overview|streams|room\/)/.test(location.hash)) {
    const room = rooms.find((each) => roomLink(each.name) === localStorage.lastRoom) ?? rooms.find(isAttached);
    history.replaceState(null, "", room ? roomLink(room.name) : "#/new");
  }
  const [, page, name] = location.hash.split("/").map(decodeURIComponent);
  if (page === "room") localStorage.lastRoom = location.hash;
  view?.close?.();
  view = ({ room: roomView, overview: overviewView, streams: streamsView }[page] ?? newRoomView)(name, rooms);
  fill($("main"), view.element);
  view.update?.({ rooms, messages: [] });
  view.focus?.();
  showSidebar();
}

function showSidebar() {
  rooms.sort((one, other) => isAttached(other) - isAttached(one));
  const entry = (room) =>
    h("li", {},
      h("a", { href: roomLink(room.name), "data-focus": room.name, "data-state": room.agent?.state.toLowerCase() ?? "idle" },
        h("span", { class: "dot" }),
        h("span", { class: "name" }, room.name, h("small", {}, room.agent ? `${room.agent.name} · ${room.agent.state}` : "No session yet")),
        room.unread > 0 && h("span", { class: "unread", "aria-label": `${room.unread} unread` }, room.unread)));
  fill($("#rooms"), rooms.map(entry));
  for (const link of document.querySelectorAll("#sidebar a")) {
    link.ariaCurrent = link.hash === location.hash ? "page" : null;
  }
  const unread = rooms.reduce((sum, room) => sum + room.unread, 0);
  document.title = `${unread ? `(${unread}) ` : ""}${view.title} · Agent Relay`;
}

function showTheme() {
  const theme = (document.documentElement.dataset.theme = localStorage.theme ?? "auto");
  $("#theme").textContent = `Theme: ${theme}`;
}

const closeMenu = () => document.body.classList.remove("menu-open");
$("#shade").addEventListener("click", closeMenu);
$("#sidebar").addEventListener("click", ({ target }) => target.closest("a") && closeMenu());
$("#theme").addEventListener("click", () => {
  localStorage.theme = THEMES[(THEMES.indexOf(localStorage.theme ?? "auto") + 1) % THEMES.length];
  showTheme();
});
$("#sign-out").addEventListener("click", () => signOut().catch((failure) => toast(failure.message)));
addEventListener("hashchange", route);
addEventListener("keydown", (event) => {
  if (event.key === "Escape") closeMenu();
  const step = event.altKey && { ArrowUp: -1, ArrowDown: 1 }[event.key];
  if (step) {
    event.preventDefault();
    const views = [...document.querySelectorAll("#sidebar a")].map((link) => link.hash);
    location.hash = views.at((views.indexOf(location.hash) + step) % views.length);
  }
});

showTheme();
await signIn();
follow(
  (update) => {
    rooms = update.rooms;
    unsent.forgetStored(update.messages);
    if (!view) return route();
    view.update?.(update);
    showSidebar();
  },
  (trouble) => (fill($("#connection"), sentence(trouble)).hidden = !trouble),
);
