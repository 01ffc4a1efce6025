import { Api } from "./api.js";
import { chunks, toEntry } from "./entry.js";
import { stringify } from "./json.js";
import { scope } from "./scope.js";
import { checkOptions, invalid } from "./values.js";

/** @typedef {import("./types.js").Job} Job */
/** @typedef {import("./types.js").Receipt} Receipt */

const ENTRY_BYTES = 16 << 20;

/** Stores jobs through a Redis client or the API. */
export class Producer {
  /** @type {any} */
  #redis;
  /** @type {string} */
  #prefix;

  /** @param {import("./types.js").AppOptions} options */
  constructor(options) {
    checkOptions(options, "App", ["redis", "prefix", "url", "token"]);
    const { redis, prefix = "", url, token } = options;
    this.#redis = redis;
    this.#prefix = prefix;
    if (redis !== undefined && typeof (this.#redis?.lPush ?? this.#redis?.lpush) !== "function") {
      throw new TypeError("redis must be a client of node-redis or ioredis, with lPush or lpush; await it if it is a promise");
    }
    if (typeof prefix !== "string") throw invalid("prefix", "a string", prefix);
    this.api = url === undefined ? undefined : new Api(url, token);
  }

  /**
   * @param {Job} job
   * @returns {Promise<Receipt>}
   */
  async one(job) {
    const { queue, text } = encode(job);
    const receipts = await this.#push(queue, [text]);
    return receipts[0] ?? { queue, ...(job.id !== undefined && job.id !== null && { id: String(job.id) }) };
  }

  /**
   * @param {import("./types.js").Many<Job>} jobs
   * @returns {Promise<number>}
   */
  async many(jobs) {
    let count = 0;
    for await (const chunk of chunks(jobs, encode)) {
      /** @type {Map<string, string[]>} */
      const queues = new Map();
      for (const { queue, text } of chunk) {
        if (!queues.has(queue)) queues.set(queue, []);
        queues.get(queue)?.push(text);
      }
      for (const [queue, entries] of queues) await this.#push(queue, entries);
      count += chunk.length;
    }
    return count;
  }

  /**
   * @param {string} queue
   * @param {string[]} entries
   * @returns {Promise<Receipt[]>} none, unless the API gave them
   */
  async #push(queue, entries) {
    const host = scope.getStore()?.run.host;
    if (host?.push) return host.push(queue, entries);
    if (this.#redis) {
      const key = `${this.#prefix}queue:${queue}`;
      await (this.#redis.lPush ? this.#redis.lPush(key, entries) : this.#redis.lpush(key, ...entries));
      return [];
    }
    if (this.api) return this.api.push(queue, entries);
    throw new Error("this app cannot enqueue: make it with new App({redis: client}) or new App({url, token})");
  }
}

/**
 * @param {Job} job
 * @returns {import("./types.js").Entry}
 */
function encode(job) {
  const { queue, ...entry } = toEntry(job);
  if (queue === undefined) throw new TypeError('a job needs a queue to be enqueued, as in {queue: "emails", payload}');
  const { traceparent, tracestate } = scope.getStore()?.run.job.meta ?? {};
  if (traceparent && !entry.meta?.traceparent) entry.meta = { tracestate, ...entry.meta, traceparent };
  const text = stringify(entry);
  if (Buffer.byteLength(text) > ENTRY_BYTES) {
    throw new RangeError(`a job for the queue "${queue}" is over the limit of 16 MiB: store its data elsewhere and pass the address`);
  }
  return { queue, text };
}
