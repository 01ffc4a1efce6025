/** @typedef {{resolve: () => void, reject: (reason: unknown) => void}} Saver */

/** Keeps one checkpoint of a run in flight, since a `saved` line does not say which one it is for. */
export class Checkpoints {
  /** @type {(state: string) => void} */
  #send;
  /** @type {Saver[]} */
  #inFlight = [];
  /** @type {Saver[]} */
  #next = [];
  /** @type {Error | undefined} */
  #closed;
  /** The latest state, until jobd has confirmed it. */
  unsaved = "";

  /** @param {(state: string) => void} send */
  constructor(send) {
    this.#send = send;
  }

  /**
   * Resolves once this state, or a later one, is in Redis.
   * @param {string} state
   * @returns {Promise<void>}
   */
  save(state) {
    this.unsaved = state;
    if (this.#closed) return Promise.reject(this.#closed);
    return new Promise((resolve, reject) => {
      this.#next.push({ resolve, reject });
      if (this.#inFlight.length === 0) this.#sendNext();
    });
  }

  /** @returns {void} */
  saved() {
    if (this.#closed) return;
    for (const { resolve } of this.#inFlight.splice(0)) resolve();
    if (this.#next.length > 0) this.#sendNext();
    else this.unsaved = "";
  }

  /**
   * Fails the saves, now and later, since no `saved` line may come.
   * @param {Error} reason
   * @returns {void}
   */
  close(reason) {
    this.#closed ??= reason;
    for (const { reject } of [...this.#inFlight.splice(0), ...this.#next.splice(0)]) reject(reason);
  }

  /** @returns {void} */
  #sendNext() {
    this.#inFlight = this.#next.splice(0);
    this.#send(this.unsaved);
  }
}
