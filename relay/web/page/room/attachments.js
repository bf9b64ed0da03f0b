// @ts-check
// The files of a draft. Each is uploaded as soon as it is chosen, dropped or pasted, whichever view is shown meanwhile.

import { call, Failure, messageOf, newKey, roomPath } from "../lib/api.js";
import { button } from "../lib/parts.js";
import { toast } from "../lib/toast.js";
import { h, useEffect, useRef } from "../lib/view.js";
import { draftOf } from "./drafts.js";

/** @import { Attached } from "./drafts.js" */

const MAX_FILES = 10;
const MAX_MIB = 20;
const RETRY_MS = 3000;

/**
 * @param {string} room
 * @param {string} key
 */
function remove(room, key) {
  const draft = draftOf(room);
  draft.edit({ files: draft.value.files.filter((each) => each.key !== key) });
}

/**
 * @param {string} room
 * @param {File} content
 */
export async function upload(room, content) {
  const draft = draftOf(room);
  const key = newKey();
  const name = content.name.toWellFormed();
  draft.edit({ files: [...draft.value.files, { key, name, uploading: true }] });
  while (draft.value.files.some((each) => each.key === key)) {
    try {
      await content.slice(0, 1).arrayBuffer(); // A folder cannot be read, and sending it would look like being offline.
      await call(roomPath(room, `files/${key}?name=${encodeURIComponent(name)}`), content);
      draft.edit({ files: draft.value.files.map((each) => (each.key === key ? { key, name } : each)) });
      return;
    } catch (failure) {
      if (failure instanceof Failure && failure.mayPass) await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      else {
        toast(`${name} was not attached. ${messageOf(failure)}`);
        remove(room, key);
      }
    }
  }
}

/**
 * @param {string} room
 * @param {Iterable<File>} chosen
 */
function attach(room, chosen) {
  for (const content of chosen) {
    if (draftOf(room).value.files.length >= MAX_FILES) toast(`A message may have ${MAX_FILES} files.`);
    else if (content.size > MAX_MIB * 2 ** 20) toast(`${content.name} is over the limit of ${MAX_MIB} MiB.`);
    else upload(room, content);
  }
}

/**
 * Attach the files of a paste or a drop. Text is left to the browser.
 * @param {string} room
 * @param {Event} event
 * @param {DataTransfer | null} transfer
 */
export function takeFiles(room, event, transfer) {
  if (!transfer?.files.length) return;
  event.preventDefault();
  attach(room, transfer.files);
}

/**
 * While this button is drawn, files can also be dropped anywhere on the page.
 * @param {{ room: string }} props
 */
export function AttachButton({ room }) {
  const picker = useRef(/** @type {HTMLInputElement | null} */ (null));
  useEffect(() => {
    const closing = new AbortController();
    const options = { signal: closing.signal };
    addEventListener(
      "dragover",
      (event) => event.dataTransfer?.types.includes("Files") && event.preventDefault(),
      options,
    );
    addEventListener("drop", (event) => takeFiles(room, event, event.dataTransfer), options);
    return () => closing.abort();
  }, [room]);
  function onChange() {
    if (!picker.current) return;
    attach(room, [...(picker.current.files ?? [])]);
    picker.current.value = "";
  }
  return [
    button("+", () => picker.current?.click(), { class: "attach", "aria-label": "Attach files" }),
    h("input", { ref: picker, type: "file", multiple: true, hidden: true, onChange }),
  ];
}

/** @param {Attached} file */
function labelOf({ name, uploading, isLost }) {
  if (isLost) return `Not uploaded: ${name}`;
  return uploading ? `Uploading ${name}…` : name;
}

/** @param {{ room: string, files: Attached[] }} props */
export function Chips({ room, files }) {
  const chips = files.map((file) =>
    h(
      "span",
      { key: file.key, class: file.isLost ? "chip lost" : "chip" },
      h("span", {}, labelOf(file)),
      button("✕", () => remove(room, file.key), { class: "quiet", "aria-label": `Remove ${file.name}` }),
    ),
  );
  return h("div", { class: "chips" }, chips);
}

/**
 * Return why a message with these files cannot be sent yet, or "".
 * @param {Attached[]} files
 */
export function whyNotReady(files) {
  const lost = files.find((file) => file.isLost);
  if (lost) return `The page was closed before ${lost.name} was uploaded. Remove it, and attach it again.`;
  return files.some((file) => file.uploading) ? "A file is still being uploaded." : "";
}
