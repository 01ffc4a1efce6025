import { ApiError } from "./errors.js";
import { send } from "./http.js";
import { parse } from "./json.js";

/** The routes of docs/api.md that the library uses. */
export class Api {
  /** @type {string} */
  #base;
  /** @type {string} */
  #token;

  /**
   * @param {string | URL} url
   * @param {string | undefined} token
   */
  constructor(url, token) {
    if (!/^https?:\/\/[^/@?#]+(\/[^?#]*)?$/i.test(String(url))) {
      throw new TypeError('url must be an address such as "http://127.0.0.1:7480", with no password or query');
    }
    // The token is not quoted, since errors are logged.
    if (typeof token !== "string" || !/^[ -~]+$/.test(token.trim())) {
      throw new TypeError("an app with a url needs jobd's token, as one line of text: new App({url, token})");
    }
    this.#base = `${String(url).replace(/\/$/, "")}/api/v1`;
    this.#token = token.trim();
  }

  /**
   * @param {string} queue
   * @param {string[]} entries
   * @returns {Promise<import("./types.js").Receipt[]>}
   */
  async push(queue, entries) {
    // The brackets of a list could take an entry of the largest size over the limit of a body.
    const answer = await this.#request(`/queues/${queue}/jobs`, entries.length === 1 ? entries[0] : `[${entries}]`);
    return (answer.jobs ?? [answer]).map((/** @type {Record<string, string>} */ job) => ({
      queue,
      id: job.id,
      ref: job.ref,
      ...(job.duplicate_of && { duplicateOf: job.duplicate_of }),
      ...(answer.warning && { warning: answer.warning }),
    }));
  }

  /**
   * Reads the outcomes that were too large for the job line.
   * @param {string} queue
   * @param {string} ref
   * @returns {Promise<(import("./types.js").ChildOutcome & {cut?: boolean})[]>}
   */
  async children(queue, ref) {
    const outcomes = [];
    for (let offset = 0; offset !== null; ) {
      const page = await this.#request(`/queues/${queue}/jobs/${encodeURIComponent(ref)}/children?limit=1000&offset=${offset}`);
      for (const { outcome, result = null, error, cut } of page.children) {
        outcomes.push(outcome === "succeeded" ? { outcome, result, ...(cut && { cut }) } : { outcome, error });
      }
      offset = page.next_offset ?? null;
    }
    return outcomes;
  }

  /**
   * @param {string} route
   * @param {string} [body]
   * @returns {Promise<any>}
   */
  async #request(route, body) {
    let response;
    try {
      response = await send(this.#base + route, { Authorization: `Bearer ${this.#token}`, "Content-Type": "application/json" }, body);
    } catch (cause) {
      throw new Error(`jobd did not answer at ${this.#base}: check the app's url, and that jobd runs`, { cause });
    }
    let answer;
    try {
      answer = parse(response.text);
    } catch {
      throw new ApiError(response.status, "", `the answer is not JSON: check that ${this.#base} is jobd's API`);
    }
    if (response.status >= 300) throw new ApiError(response.status, answer?.code ?? "", answer?.error ?? response.statusText);
    return answer;
  }
}
