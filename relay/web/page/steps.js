// The full record of a turn's steps.

import { call, roomPath } from "./api.js";
import { button, duration, h, toast } from "./dom.js";

export async function showSteps({ room, command }) {
  try {
    const steps = await call(roomPath(room, `commands/${command}/steps`));
    const dialog = h("dialog", { class: "steps", "aria-label": `Steps of #${command}`, onclose: () => dialog.remove() },
      h("header", {}, h("h2", {}, `Steps of #${command}`), button("Close", () => dialog.close())),
      steps.length ? h("ol", {}, steps.map((step) => h("li", {}, h("code", {}, step.text), " ", h("small", {}, duration(step.seconds)))))
        : h("p", { class: "note" }, "This turn has no recorded steps."));
    document.body.append(dialog);
    dialog.showModal();
  } catch (failure) {
    toast(failure.message);
  }
}
