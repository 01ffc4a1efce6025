/** @typedef {import("./types.js").Handler} Handler */

/** An app's handlers, by type and by queue. */
export class Registry {
  /** @type {Map<string, Handler>} */
  #handlers = new Map();
  /** @type {Map<string, string[]>} */
  #typesOfQueue = new Map();

  /** @param {import("./api.js").Api | undefined} api where the handlers read results that are too large for a job line */
  constructor(api) {
    this.api = api;
  }

  /**
   * @param {string} type
   * @param {string} queue
   * @param {Handler} handler
   * @returns {void}
   */
  add(type, queue, handler) {
    if (this.#handlers.has(type)) throw new Error(`this app already has a handler for the type "${type}": give each its own`);
    this.#handlers.set(type, handler);
    this.#typesOfQueue.set(queue, [...(this.#typesOfQueue.get(queue) ?? []), type]);
  }

  /**
   * Its error is an ordinary one, so that the job is retried: a deploy may bring the handler.
   * @param {import("./types.js").JobLine} job
   * @returns {Handler}
   */
  find({ type, queue }) {
    const ofQueue = this.#typesOfQueue.get(queue);
    const handler = this.#handlers.get(type || (ofQueue?.length === 1 ? ofQueue[0] : ""));
    if (handler) return handler;
    const known = [...this.#handlers.keys()].sort().join(", ") || "none";
    if (type) throw new Error(`unknown job type ${JSON.stringify(type)}; the known types are: ${known}`);
    const count = ofQueue?.length ?? "no";
    throw new Error(`the job has no type, and the queue "${queue}" has ${count} handlers; the known types are: ${ofQueue?.join(", ") ?? known}`);
  }
}
