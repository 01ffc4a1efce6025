import { toEntry } from "./entry.js";
import { Producer } from "./producer.js";
import { Registry } from "./registry.js";
import { invalid, nonEmpty, queueName } from "./values.js";
import { work } from "./worker.js";

/** @typedef {import("./types.js").Job} Job */
/** @typedef {import("./types.js").JobOptions} JobOptions */
/** @typedef {import("./types.js").Name} Name */
/** @typedef {import("./types.js").Receipt} Receipt */

/**
 * Lets the test mode find an app's handlers without making them part of the app's interface.
 * @type {WeakMap<App, Registry>}
 */
export const registries = new WeakMap();

/** An application's handlers, and its way to enqueue. */
export class App {
  /** @type {Producer} */
  #producer;
  /** @type {Registry} */
  #registry;

  /** @param {import("./types.js").AppOptions} [options] */
  constructor(options = {}) {
    this.#producer = new Producer(options);
    this.#registry = new Registry(this.#producer.api);
    registries.set(this, this.#registry);
  }

  /**
   * Registers the handler of the jobs of a type.
   * @template [Payload=any], [Result=unknown]
   * @param {string} type
   * @param {JobOptions & {queue: string}} options the queue, and defaults for the jobs that the task makes
   * @param {import("./types.js").Handler<Payload, Result>} handler
   * @returns {Task<Payload, Result>}
   */
  job(type, options, handler) {
    nonEmpty(type, "the type in app.job(type, {queue}, handler)");
    queueName(options?.queue, `the queue of "${type}"`);
    toEntry(options);
    if (typeof handler !== "function") throw invalid(`the handler of "${type}"`, "a function", handler);
    this.#registry.add(type, options.queue, handler);
    return new Task(this, type, options);
  }

  /**
   * Enqueues a job for any queue, whoever handles it.
   * @param {Job} job
   * @returns {Promise<Receipt>}
   */
  enqueue(job) {
    return this.#producer.one(job);
  }

  /**
   * Enqueues jobs in chunks of up to 1,000. If it fails, the chunks before have been stored.
   * @param {import("./types.js").Many<Job>} jobs
   * @returns {Promise<number>} how many were sent
   */
  enqueueMany(jobs) {
    return this.#producer.many(jobs);
  }

  /**
   * Resumes the jobs of a queue that have this id or ref and wait for this signal.
   * @param {string} queue
   * @param {Name} id
   * @param {string} signal
   * @param {unknown} [value]
   * @returns {Promise<void>}
   */
  async signal(queue, id, signal, value) {
    await this.enqueue({ queue, id, signal: nonEmpty(signal, "a signal's name"), payload: value });
  }

  /**
   * Makes this process a worker: it takes over stdin and stdout, runs the jobs that jobd sends, and exits when jobd has no more.
   * @param {import("./types.js").WorkOptions} [options]
   * @returns {void}
   */
  work(options = {}) {
    work(this.#registry, options);
  }
}

/**
 * Makes and enqueues the jobs of one type. `app.job` returns it.
 * @template [Payload=any], [Result=unknown]
 */
export class Task {
  /** @type {App} */
  #app;
  /** @type {JobOptions} */
  #defaults;

  /**
   * @param {App} app
   * @param {string} type
   * @param {JobOptions & {queue: string}} defaults
   */
  constructor(app, type, defaults) {
    this.#app = app;
    this.#defaults = { ...defaults };
    /** @readonly */
    this.type = type;
    /** @readonly */
    this.queue = defaults.queue;
  }

  /**
   * Makes a job, to use as a child or a stage or to enqueue later. A stage without a payload gets the result before it.
   * @param {Payload} [payload]
   * @param {JobOptions} [options]
   * @returns {import("./types.js").Job<Result>}
   */
  job(payload, options = {}) {
    if (typeof options !== "object") throw invalid("a job's options", "an object", options);
    const job = { ...this.#defaults, ...options, type: this.type, payload };
    if (this.#defaults.meta) job.meta = { ...this.#defaults.meta, ...options.meta };
    return job;
  }

  /**
   * @param {Payload} [payload]
   * @param {JobOptions} [options]
   * @returns {Promise<Receipt>}
   */
  async enqueue(payload, options) {
    return this.#app.enqueue(this.job(payload, options));
  }

  /**
   * Enqueues a job for each payload, as `app.enqueueMany` does.
   * @param {import("./types.js").Many<Payload>} payloads
   * @param {JobOptions} [options]
   * @returns {Promise<number>}
   */
  enqueueMany(payloads, options) {
    return this.#app.enqueueMany(this.#jobs(payloads, options));
  }

  /**
   * Resumes the jobs in this task's queue that have this id or ref and wait for this signal.
   * @param {Name} id
   * @param {string} signal
   * @param {unknown} [value]
   * @returns {Promise<void>}
   */
  signal(id, signal, value) {
    return this.#app.signal(this.queue, id, signal, value);
  }

  /**
   * @param {import("./types.js").Many<Payload>} payloads
   * @param {JobOptions} [options]
   * @returns {AsyncGenerator<Job>}
   */
  async *#jobs(payloads, options) {
    for await (const payload of payloads) yield this.job(payload, options);
  }
}
