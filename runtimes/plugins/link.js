// The plugin's side of the protocol in docs/reference/plugins.md. Each plugin is installed with a copy of this file.
// It uses neither Node nor the DOM, because a Claude Code mod has neither.

const RETRY_MS = 2000;
const MAX_KEPT_CHARS = 500_000;
const MAX_PROGRESS = 200;
const MAX_PART_CHARS = 500_000;

/**
 * @typedef {Record<string, any>} Json
 * @typedef {"idle" | "busy" | "waiting" | "closed"} State
 * @typedef {"completed" | "failed" | "interrupted" | "dropped"} Ending
 *
 * @typedef {object} Prompt
 * @property {string} tag
 * @property {string} text
 * @property {{media_type: string, base64: string}[]} images
 * @property {string} model
 * @property {string} effort
 * @property {string} skill
 * @property {boolean} compact
 * @property {string} [mode] Chat's permission mode for this turn.
 * @property {Json} data
 *
 * @typedef {object} ChatTurn
 * @property {string} order
 * @property {string} tag
 * @property {"queued" | "running" | Ending} state
 * @property {string[]} texts
 * @property {string} error
 * @property {string[]} steered
 * @property {string[]} unread
 *
 * @typedef {object} Host What a plugin supplies.
 * @property {(path: string, body: string) => Promise<{status: number, text: string}>} post
 *   Posts to the socket that the address file names. It rejects while the relay is down.
 * @property {(ms: number, then: () => void) => unknown} after Sets a timer that does not keep the process alive.
 * @property {(prompt: Prompt) => unknown} prompt Starts the turn. If this throws or rejects, the turn has failed.
 * @property {(text: string) => boolean} steer Adds the text to the chat turn, and returns whether it will.
 * @property {() => unknown} interrupt Ends the chat turn, even if it is still queued.
 * @property {(request: string, data: Json) => unknown} answer Answers a request that is still open.
 * @property {(data: Json) => Promise<unknown>} [query] Reads something for the relay, and changes nothing.
 */

/**
 * Returns whether a value is small enough to go into every report. An agent may limit the size of a call.
 * @param {unknown} value
 */
export function fitsInAReport(value) {
  return JSON.stringify(value).length <= MAX_PART_CHARS;
}

/** Keeps the relay informed about one session, and passes the relay's orders to the host. */
export class Link {
  /** @type {State} */
  state = "idle";
  /** Why the terminal would drop a prompt now. */
  refusal = "";
  /** @type {Json} */
  details = {};
  /** @type {ChatTurn | null} */
  turn = null;
  isConnected = false;

  #host;
  #instance = `${Date.now()}-${Math.random()}`;
  #reportCount = 0;
  #progressCount = 0;
  #typedAt = 0;
  #isReporting = false;
  #hasNews = false;
  /** @type {Map<string, {id: string, tag: string, data: Json}>} */
  #requests = new Map();
  /** @type {{number: number, tag: string, data: Json}[]} */
  #progress = [];
  /** @type {string[]} */
  #received = [];
  /** @type {{order: string, data?: unknown, error?: string}[]} */
  #replies = [];

  /**
   * @param {Host} host
   * @param {string} session
   * @param {string} directory
   */
  constructor(host, session, directory) {
    this.#host = host;
    this.session = session;
    this.directory = directory;
  }

  /** Polls the relay until `close` is called. */
  start() {
    this.#host.after(0, () => this.#poll());
  }

  /** Tells the relay that the terminal has left the session. Returns whether the relay heard that. */
  async close() {
    this.state = "closed";
    return (await this.#send("/v1/report")) !== null;
  }

  /** Whether a chat turn is queued or running. */
  get hasOpenTurn() {
    return this.turn?.state === "queued" || this.turn?.state === "running";
  }

  /** @param {State} state */
  setState(state) {
    if (this.state !== "closed" && this.state !== state) {
      this.state = state;
      this.changed();
    }
  }

  /** Notes that a person has typed or answered something. A burst of keys is reported once a second. */
  noteTyping() {
    const now = Date.now() / 1000;
    if (now >= this.#typedAt + 1) {
      this.#typedAt = now;
      this.changed();
    }
  }

  startTurn() {
    if (this.turn?.state === "queued") {
      this.turn.state = "running";
      this.changed();
    }
  }

  /**
   * @param {Ending} state
   * @param {{texts?: string[], error?: string, unread?: string[]}} [result]
   */
  endTurn(state, result = {}) {
    if (this.turn && this.hasOpenTurn) {
      Object.assign(this.turn, result, { state });
      this.changed();
    }
  }

  /**
   * Reports a step of the latest chat turn. While the relay is down, the latest steps are kept for its return.
   * @param {Json} data
   */
  addProgress(data) {
    if (this.turn) {
      this.#progress.push({ number: ++this.#progressCount, tag: this.turn.tag, data });
      this.#progress = this.#progress.slice(-MAX_PROGRESS);
      this.changed();
    }
  }

  /**
   * @param {string} id
   * @param {Json} data
   * @param {boolean} isFromChat Whether the latest chat turn caused the request.
   */
  openRequest(id, data, isFromChat) {
    this.#requests.set(id, { id, tag: isFromChat && this.turn ? this.turn.tag : "", data });
    this.changed();
  }

  /** @param {string} id */
  closeRequest(id) {
    if (this.#requests.delete(id)) this.changed();
  }

  /** Sends a report soon. Call this after setting `refusal` or `details`. It never waits, and never throws. */
  changed() {
    this.#hasNews = true;
    if (this.isConnected && !this.#isReporting) {
      this.#isReporting = true;
      this.#host.after(0, () => this.#report());
    }
  }

  async #report() {
    while (this.#hasNews && this.isConnected) {
      this.#hasNews = false;
      await this.#send("/v1/report");
    }
    this.#isReporting = false;
  }

  async #poll() {
    if (this.state === "closed") return;
    const answer = await this.#send("/v1/poll");
    this.isConnected = answer !== null;
    if (answer) {
      /** @type {Json[]} */
      const orders = answer.orders ?? [];
      // The next poll's report covers these orders, so each must be recorded before anything is awaited.
      for (const order of orders) this.#obey(order);
      this.#received = orders.map((order) => order.id);
    }
    this.#host.after(answer ? 0 : RETRY_MS, () => this.#poll());
  }

  /**
   * Posts a report. Returns the answer, or null if the relay is down or has refused it.
   * @param {string} path
   * @returns {Promise<Json | null>}
   */
  async #send(path) {
    const lastProgress = this.#progressCount;
    const report = {
      instance: this.#instance,
      number: ++this.#reportCount,
      session: this.session,
      directory: this.directory,
      state: this.state,
      typed_at: this.#typedAt,
      refusal: this.refusal,
      details: this.details,
      turn: this.turn,
      requests: [...this.#requests.values()],
      progress: this.#progress,
      replies: this.#replies.splice(0), // each is sent once, so that one which is too large cannot block the link
      received: this.#received,
    };
    let keepsSteps = false;
    try {
      const response = await this.#host.post(path, JSON.stringify(report));
      return response.status === 200 ? JSON.parse(response.text) : null;
    } catch {
      // Steps are dropped if they were refused or are large, in case they were the failure's cause.
      keepsSteps = JSON.stringify(report.progress).length < MAX_KEPT_CHARS;
      return null;
    } finally {
      if (!keepsSteps) this.#progress = this.#progress.filter((item) => item.number > lastProgress);
    }
  }

  /** @param {Json} order */
  #obey(order) {
    if (this.state === "closed") return;
    const turn = this.hasOpenTurn && this.turn?.tag === order.tag ? this.turn : null;
    if (order.kind === "prompt") {
      this.#takePrompt(order);
    } else if (order.kind === "steer" && turn) {
      attempt(() => this.#host.steer(order.text) && turn.steered.push(order.id));
    } else if (order.kind === "interrupt" && turn) {
      attempt(() => this.#host.interrupt());
    } else if (order.kind === "answer" && this.#requests.delete(order.request)) {
      attempt(() => this.#host.answer(order.request, order.data));
    } else if (order.kind === "query") {
      attempt(
        async () => this.#reply({ order: order.id, data: await this.#host.query?.(order.data) }),
        (error) => this.#reply({ order: order.id, error: error || "it failed" }),
      );
    }
  }

  /** @param {{order: string, data?: unknown, error?: string}} reply */
  #reply(reply) {
    this.#replies.push(reply);
    this.changed();
  }

  /** @param {Json} order */
  #takePrompt(order) {
    if (this.turn?.order === order.id) return;
    const refusal = this.state === "idle" ? this.refusal : "A turn was started in the session's terminal just then.";
    this.turn = { order: order.id, tag: order.tag, state: "queued", texts: [], error: "", steered: [], unread: [] };
    if (refusal) {
      this.endTurn("dropped", { error: refusal });
    } else {
      attempt(
        () => this.#host.prompt(/** @type {Prompt} */ (order)),
        (error) => this.turn?.order === order.id && this.endTurn("failed", { error }),
      );
    }
  }
}

/**
 * Calls the host at once, and keeps an error from reaching the terminal or stopping the polls.
 * @param {() => unknown} work
 * @param {(error: string) => unknown} [onError]
 */
async function attempt(work, onError) {
  try {
    await work();
  } catch (error) {
    onError?.(error instanceof Error ? error.message : String(error));
  }
}
