// The plugins that let chat share an agent's open terminal, on the hub's own machine.

import { act, call } from "./api.js";
import { button, fill, h, pill, sentence } from "./dom.js";

const LABELS = { installed: "Installed", not_installed: "Off", broken: "Not working", not_needed: "None needed", unavailable: "No plugin" };

const canBeInstalled = ({ state }) => state === "not_installed" || state === "broken";

// A check can start the agent's program, so rooms share the latest one.
let latest = null;
const check = () => (latest = call("plugins").catch(() => []));

function installButton({ runtime, state }, afterwards) {
  const install = async ({ currentTarget }) => {
    currentTarget.disabled = true;
    await act("plugins", { runtime });
    afterwards(await check());
  };
  return button(`${state === "broken" ? "Reinstall" : "Install"} the plugin for ${runtime}`, install, { "data-focus": `plugin ${runtime}` });
}

// For the overview: every agent that is installed.
export function pluginList() {
  const element = h("div");
  const card = (report) =>
    h("section", { class: "card", "aria-label": `${report.runtime} plugin` },
      h("div", { class: "card-head" },
        h("h3", {}, report.runtime), pill(LABELS[report.state]),
        canBeInstalled(report) && h("span", { class: "tools" }, installButton(report, show))),
      h("p", { class: "explanation" }, sentence(report.detail)));
  const show = (reports) => fill(element, reports.length > 0 && [h("h2", {}, "Terminal plugins on this machine"), reports.map(card)]);
  check().then(show);
  return element;
}

// For a room: an offer for one of its agents' runtimes, until the plugin is installed or the person declines it.
export function pluginOffer() {
  const element = h("div", { class: "offer" });
  let runtimes = [];

  function show(reports) {
    const report = reports.find((each) => runtimes.includes(each.runtime) && canBeInstalled(each) && !localStorage[`declined plugin ${each.runtime}`]);
    const decline = () => {
      localStorage[`declined plugin ${report.runtime}`] = "yes";
      show(reports);
    };
    fill(element, report && [
      h("span", {}, report.state === "broken" ? sentence(report.detail) : "A plugin lets this room share an open terminal."),
      installButton(report, show),
      button("No thanks", decline, { class: "quiet" }),
    ]);
  }

  function update(agents) {
    const local = agents.filter((agent) => agent.bridge === "local" && agent.state !== "Detached").map((agent) => agent.runtime);
    if (local.join() === runtimes.join()) return;
    runtimes = local;
    (latest ?? check()).then(show);
  }

  return { element, update };
}
