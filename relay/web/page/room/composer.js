// @ts-check
// Where a message is written.

import { onTouchScreen } from "../lib/format.js";
import { trouble } from "../lib/live.js";
import { button } from "../lib/parts.js";
import { useShared } from "../lib/shared.js";
import { toast } from "../lib/toast.js";
import { h, useLayoutEffect, useRef, useState } from "../lib/view.js";
import { AttachButton, Chips, takeFiles, whyNotReady } from "./attachments.js";
import { useCompletions } from "./completions.js";
import { isAControl } from "./controls.js";
import { BLANK, draftOf } from "./drafts.js";
import { focusComposer } from "./focus.js";
import { useMicrophone } from "./microphone.js";
import { ALL, addressed, agentsOf, namedIn, personIn, picked, queueNote } from "./recipients.js";
import { store, stored } from "./storage.js";
import * as unsent from "./unsent.js";

/** @import { Agent, Room } from "../lib/types.js" */
/** @import { Content } from "./drafts.js" */

const MAX_CHARS = 100_000;
const TOO_LONG = `A message may have ${MAX_CHARS.toLocaleString()} characters. Attach the text as a file.`;

/** @param {string} text */
const isTooLong = (text) => text.length > MAX_CHARS && [...text].length > MAX_CHARS;

/**
 * Drop the blank lines around a text, but keep its first line's indentation, since it may be code.
 * @param {string} text
 */
const trimmed = (text) => text.replace(/^\s*\n/, "").trimEnd();

/**
 * What the text itself says goes before the picker, which then only shows that.
 * @param {{ agents: Agent[], draft: Content, choice: string, onPick: (choice: string) => void }} props
 */
function Picker({ agents, draft: { text, thread }, choice, onPick }) {
  const named = namedIn(agents, text).map((agent) => `@${agent.name}`);
  const fixed = isAControl(text) ? "The relay" : named.join(", ");
  const choices = [
    ...(thread ? [["", "This thread's agent"]] : []),
    ...agents.map(({ name }) => [name, `@${name}`]),
    [ALL, "All agents"],
  ];
  const options = (fixed ? [[choice, fixed]] : choices).map(([value, label]) =>
    h("option", { key: value, value }, label),
  );
  /** @param {Event} event */
  const onChange = (event) => onPick(/** @type {HTMLSelectElement} */ (event.target).value);
  return h("select", { "aria-label": "Agent", value: choice, disabled: Boolean(fixed), onChange }, options);
}

/** @param {{ room: Room, onSent: (thread: number | null) => void }} props */
export function Composer({ room, onSent }) {
  const draft = draftOf(room.name);
  const { text, thread, files } = useShared(draft);
  const isAway = Boolean(useShared(trouble));
  const [remembered, setRemembered] = useState(() => stored(`to:${room.name}`) ?? "");
  const field = useRef(/** @type {HTMLTextAreaElement | null} */ (null));
  const microphone = useMicrophone(room.name);
  const agents = agentsOf(room);
  const choice = picked(agents, draft.value, remembered);
  const completions = useCompletions(room.name, text, (completed) => {
    draft.edit({ text: completed });
    focusComposer();
  });

  useLayoutEffect(() => {
    const element = field.current;
    const row = element?.parentElement;
    if (!element || !row) return;
    row.style.minHeight = `${row.offsetHeight}px`; // Otherwise the timeline would scroll while this is measured.
    element.style.height = "auto";
    element.style.height = text ? `${element.scrollHeight}px` : "";
    row.style.minHeight = "";
  }, [text]);

  /** @param {string} to */
  function onPick(to) {
    if (thread) draft.edit({ thread: { ...thread, to } });
    else {
      store(`to:${room.name}`, to);
      setRemembered(to);
    }
  }

  async function send() {
    if (microphone.line) await microphone.finish();
    const written = draft.value;
    const words = trimmed(written.text).toWellFormed();
    const threadId = written.thread?.id ?? null;
    if (!(words || written.files.length > 0) || isTooLong(words)) return;
    const obstacle = whyNotReady(written.files);
    const whole = personIn(room, words) ? words : addressed(agents, words, choice);
    if (obstacle) toast(obstacle);
    else if (unsent.send(room.name, whole, threadId, written.files)) {
      draft.edit(BLANK);
      onSent(threadId);
    } else toast("The browser's storage is full, so the message was not sent. Discard some unsent messages first.");
  }

  /** @param {KeyboardEvent} event */
  function onKeyDown(event) {
    if (event.isComposing || event.altKey) return;
    const sends = event.key === "Enter" && !event.shiftKey && (!onTouchScreen() || event.ctrlKey || event.metaKey);
    if (completions.takesKey(event)) event.preventDefault();
    else if (event.key === "Escape" && thread) draft.edit({ thread: null });
    else if (sends) {
      event.preventDefault();
      send();
    }
  }

  const to = agents.length === 1 ? agents[0].name : agents.length > 1 ? "the agents" : "the relay";
  const textarea = h("textarea", {
    ref: field,
    rows: 1,
    value: text,
    placeholder: onTouchScreen() ? `Message ${to}` : `Message ${to}, or / for controls`,
    "aria-label": "Message",
    ...completions.attributes,
    onInput: () => draft.edit({ text: field.current?.value ?? "" }),
    onPaste: (/** @type {ClipboardEvent} */ event) => takeFiles(room.name, event, event.clipboardData),
    onKeyDown,
  });
  const leave = button("✕", () => draft.edit({ thread: null }), { class: "quiet", "aria-label": "Leave the thread" });
  // The field keeps the focus. A phone's keyboard would otherwise close, and move the button during the press.
  const onMouseDown = (/** @type {MouseEvent} */ event) => event.preventDefault();
  const person = personIn(room, text);
  let note = person ? `For ${person}. No agent will get it` : queueNote(agents, text, choice);
  if (isAway) note = "Will be sent once the relay can be reached";
  return h(
    "div",
    { class: "composer column" },
    completions.list,
    isTooLong(text) && h("p", { class: "context", role: "alert" }, TOO_LONG),
    thread && h("div", { class: "context" }, h("span", {}, `Replying to: ${thread.about}`), leave),
    microphone.line,
    h(Chips, { room: room.name, files }),
    h(
      "div",
      { class: "field" },
      h(AttachButton, { room: room.name }),
      textarea,
      microphone.button,
      button("Send", send, { class: "primary", onMouseDown }),
    ),
    h(
      "div",
      { class: "destination" },
      agents.length > 1 && !person && h(Picker, { agents, draft: draft.value, choice, onPick }),
      h("span", { class: "queue-note", role: "status" }, note),
    ),
  );
}
