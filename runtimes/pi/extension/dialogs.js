// Offers other extensions' dialogs in chat too. pi has no call that answers one, so its own functions are wrapped.

/**
 * @typedef {import("@earendil-works/pi-coding-agent").ExtensionUIContext} UI
 * @typedef {import("@earendil-works/pi-coding-agent").ExtensionUIDialogOptions} Options
 */

export class Dialogs {
  #link;
  #count = 0;
  /** @type {Map<string, {isFromChat: boolean, answer: (value: unknown) => void}>} */
  #open = new Map();

  /** @param {import("./link.js").Link} link */
  constructor(link) {
    this.#link = link;
  }

  /**
   * Wraps the dialogs in `ui`, which all extensions of a session share. Returns a function that undoes this.
   * @param {UI} ui
   * @param {() => boolean} isInTurn A dialog outside a turn belongs to a command, and stays at the terminal.
   */
  share(ui, isInTurn) {
    const { confirm, select, input } = ui;
    ui.confirm = (title, message, options) => {
      const show = (/** @type {Options=} */ given) => confirm(title, message, given);
      return isInTurn()
        ? this.#race({ method: "confirm", title, message }, show, options).then(Boolean)
        : show(options);
    };
    ui.select = (title, choices, options) => {
      const show = (/** @type {Options=} */ given) => select(title, choices, given);
      return isInTurn() ? this.#race({ method: "select", title, options: choices }, show, options) : show(options);
    };
    ui.input = (title, placeholder, options) => {
      const show = (/** @type {Options=} */ given) => input(title, placeholder, given);
      return isInTurn() ? this.#race({ method: "input", title }, show, options) : show(options);
    };
    return () => Object.assign(ui, { confirm, select, input });
  }

  /**
   * @param {string} id
   * @param {unknown} value Undefined cancels the dialog.
   */
  answer(id, value) {
    this.#open.get(id)?.answer(value);
  }

  /** Cancels the dialogs of the chat turn, which would otherwise hold up its interrupt. */
  cancelThoseFromChat() {
    for (const dialog of this.#open.values()) {
      if (dialog.isFromChat) dialog.answer(undefined);
    }
  }

  /**
   * Shows a dialog here and in chat, and returns the first answer.
   * @template T
   * @param {import("./link.js").Json} data
   * @param {(options: Options) => Promise<T>} show
   * @param {Options} [options]
   * @returns {Promise<T | undefined>}
   */
  async #race(data, show, options) {
    const id = String(++this.#count);
    const isFromChat = this.#link.hasOpenTurn;
    const dismissal = new AbortController();
    const signal = options?.signal ? AbortSignal.any([options.signal, dismissal.signal]) : dismissal.signal;
    /** @type {Promise<any>} */
    const fromChat = new Promise((answer) => this.#open.set(id, { isFromChat, answer }));
    this.#link.openRequest(id, { id, ...data }, isFromChat);
    try {
      return await Promise.race([show({ ...options, signal }), fromChat]);
    } finally {
      dismissal.abort();
      this.#open.delete(id);
      this.#link.closeRequest(id);
    }
  }
}
