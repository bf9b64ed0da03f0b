// @ts-check
// Records a voice note. It becomes a file of the draft, which the relay knows by its name.

import { button } from "../lib/parts.js";
import { toast } from "../lib/toast.js";
import { h, useEffect, useRef, useState } from "../lib/view.js";
import { upload } from "./attachments.js";

const LONGEST_SECONDS = 300;
const MICROPHONE = "M10 2a3 3 0 0 0-3 3v5a3 3 0 0 0 6 0V5a3 3 0 0 0-3-3zM4 10a6 6 0 0 0 12 0M10 16v3";
const EXTENSIONS = { "audio/mp4": "m4a", "audio/ogg": "ogg" };
/** @type {Record<string, string>} */
const PROBLEMS = {
  NotAllowedError: "The browser may not use the microphone. Allow it in this site's settings.",
  NotFoundError: "The browser has found no microphone.",
};

class Recording {
  startedAt = Date.now();
  #recorder;
  /** @type {Promise<Blob>} */
  #whole;

  /** @param {MediaStream} stream */
  constructor(stream) {
    this.#recorder = new MediaRecorder(stream);
    this.#whole = new Promise((resolve) =>
      this.#recorder.addEventListener("dataavailable", ({ data }) => resolve(data)),
    );
    this.#recorder.start();
  }

  /** End the recording, free the microphone, and return the file. */
  async stop() {
    this.#recorder.stop();
    for (const track of this.#recorder.stream.getTracks()) track.stop();
    const sound = await this.#whole;
    const extension = Object.entries(EXTENSIONS).find(([type]) => sound.type.startsWith(type))?.[1] ?? "webm";
    return new File([sound], `voice-note.${extension}`);
  }
}

/** @param {number} seconds */
const asMinutes = (seconds) => `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;

/** @param {{ startedAt: number, onLimit: () => void }} props */
function Timer({ startedAt, onLimit }) {
  const [seconds, setSeconds] = useState(0);
  useEffect(() => {
    const ticking = setInterval(() => {
      const passed = Math.floor((Date.now() - startedAt) / 1000);
      if (passed >= LONGEST_SECONDS) onLimit();
      else setSeconds(passed);
    }, 250);
    return () => clearInterval(ticking);
  }, [startedAt, onLimit]);
  return h("span", { class: "recording", role: "timer" }, `Recording ${asMinutes(seconds)}`);
}

/**
 * Return the microphone's button, the line that is shown while it records, and a function that ends the recording.
 * That function's promise is kept once the draft has the recording.
 * @param {string} room
 */
export function useMicrophone(room) {
  const current = useRef(/** @type {Recording | null} */ (null));
  const isShown = useRef(true);
  const [startedAt, setStartedAt] = useState(0);

  async function start() {
    if (!navigator.mediaDevices) return toast("A browser records only on a page that it reaches by HTTPS.");
    try {
      const recording = new Recording(await navigator.mediaDevices.getUserMedia({ audio: true }));
      if (current.current || !isShown.current) return void recording.stop();
      current.current = recording;
      setStartedAt(recording.startedAt);
    } catch (failure) {
      toast(PROBLEMS[/** @type {Error} */ (failure).name] ?? "The microphone could not be opened.");
    }
  }

  function stop() {
    const recording = current.current;
    current.current = null;
    setStartedAt(0);
    return recording?.stop();
  }

  async function finish() {
    const file = await stop();
    if (file?.size) await upload(room, file);
    else if (file) toast("Nothing was recorded. Speak, and then press Send.");
  }

  function onLimit() {
    toast(`A voice note may last ${LONGEST_SECONDS / 60} minutes. This one is attached, and not sent yet.`);
    finish();
  }

  // Leaving the room keeps what was said, in its draft.
  useEffect(() => {
    isShown.current = true;
    return () => {
      isShown.current = false;
      finish();
    };
  }, [room]);

  const icon = h("svg", { viewBox: "0 0 20 20", "aria-hidden": true }, h("path", { d: MICROPHONE }));
  const line = h(
    "div",
    { class: "context" },
    h(Timer, { startedAt, onLimit }),
    button("Discard", stop, { class: "quiet", "aria-label": "Discard the recording" }),
  );
  const pressed = { class: "microphone", "aria-label": "Record a voice note", "aria-pressed": startedAt > 0 };
  return { button: button(icon, startedAt ? finish : start, pressed), line: startedAt > 0 && line, finish };
}
