// One room: its header, timeline and composer.

import { call, click, roomPath } from "./api.js";
import { Composer } from "./composer.js";
import { button, duration, fill, h, header, pill, sentence, shortPath } from "./dom.js";
import { pluginOffer } from "./plugins.js";
import { Timeline } from "./timeline.js";

export function roomView(name) {
  const composer = new Composer(name, (inThread) => inThread || timeline.toEnd());
  const timeline = new Timeline(name, composer);
  const [title, state, banner] = [h("div", { class: "title" }), h("div", { class: "state" }), h("div", { class: "banner" })];
  const elapsed = h("span", { class: "wide" });
  const offer = pluginOffer();
  let room = null;
  let startedAt = 0;
  let reportedSeen = 0;

  const tick = () => (elapsed.textContent = duration(Date.now() / 1000 - startedAt));

  // A room that gets alerts exists before any session has been reported in it.
  function showEmptyHeader() {
    fill(title, h("h1", {}, name), h("p", {}, "No session yet"));
    fill(state);
    fill(banner, h("span", {}, "Alerts about your terminals come here. Send ", h("code", {}, "sessions"), " to list them."));
    composer.agent = "the relay";
    composer.element.hidden = false;
  }

  function showHeader({ agent, agents }) {
    const { running, queued } = agent;
    startedAt = Date.now() / 1000 - (running?.elapsed ?? 0);
    tick();
    fill(title,
      h("h1", {}, name),
      agents.length > 1 ? h("p", {}, agents.map((each) => `@${each.name}: ${each.state}`).join(" · ")) :
      h("p", { title: `${agent.directory}\nIt may: ${agent.permissions}` }, h("b", {}, agent.name), " in ", h("code", {}, shortPath(agent.directory)),
        h("span", { class: "wide" }, ` · may ${agent.permissions}`)));
    fill(state,
      queued > 0 && h("span", { class: "wide" }, `${queued} queued`),
      running?.state === "running" && elapsed,
      pill(agent.state),
      running && button("Stop", () => click(name, `interrupt ${running.id}`), { class: "danger", "data-focus": "stop" }));
    const detached = agent.state === "Detached";
    fill(banner,
      detached && [h("span", {}, "No agent is attached to this room."), h("a", { href: `#/new/${encodeURIComponent(`room:${name}`)}` }, "Attach a session")],
      !detached && agent.reason && [h("span", {}, sentence(agent.reason)), agent.state === "Paused" && button("Resume", () => click(name, `resume @${agent.name}`), { "data-focus": "resume" })]);
    composer.agent = agents.length > 1 ? agents.map((each) => `@${each.name}`).join(" or ") : agent.name;
    composer.element.hidden = detached;
    offer.update(agents);
  }

  function reportSeen() {
    if (document.hidden || !room?.unread || timeline.latest <= reportedSeen) return;
    reportedSeen = timeline.latest;
    call(roomPath(name, "seen"), { message: reportedSeen }).catch(() => (reportedSeen = 0));
  }

  const ticking = setInterval(tick, 1000);
  const closing = new AbortController();
  const listen = (type, listener) => document.addEventListener(type, listener, { signal: closing.signal });
  listen("visibilitychange", reportSeen);
  listen("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
  listen("drop", (event) => composer.take(event, event.dataTransfer));
  return {
    title: name,
    element: [header(title, state), banner, offer.element, timeline.element, composer.element],
    focus: () => composer.focus(),
    update({ rooms, messages }) {
      room = rooms.find((each) => each.name === name);
      if (room?.agent) showHeader(room);
      else if (room) showEmptyHeader();
      else composer.element.hidden = true;
      timeline.hasAgent = Boolean(room?.agent);
      timeline.push(messages.filter((message) => message.room === name));
      timeline.loaded ? reportSeen() : timeline.load(room?.unread > 0).then(reportSeen);
    },
    close() {
      clearInterval(ticking);
      closing.abort();
      timeline.close();
    },
  };
}
