import { format } from "node:util";
import { childFailure } from "./entry.js";
import { checkOptions, delay, invalid, nonEmpty, oneOf } from "./values.js";

/** @typedef {import("./types.js").Duration} Duration */

const holdScope = oneOf("queue", "key");

/** A handler's job, and what it can do with it. */
export class Context {
  /** @type {import("./run.js").Run} */
  #run;

  /** @param {any} run is the library's own, and so is left out of the declarations */
  constructor(run) {
    this.#run = run;
    const { job } = this.#run;
    /** @readonly */
    this.id = job.id;
    /**
     * The same in every run of the job, so it serves as an idempotency key.
     * @readonly
     */
    this.ref = job.ref;
    /** @readonly */
    this.queue = job.queue;
    /** @readonly */
    this.type = job.type;
    /** @readonly */
    this.key = job.key;
    /**
     * Counts from 1. A wait spends none.
     * @readonly
     */
    this.attempt = job.attempt;
    /**
     * Whether a handler may have had this run before.
     * @readonly
     */
    this.repeat = job.repeat === true;
    /**
     * Has `traceparent` if the job is traced.
     * @readonly
     */
    this.meta = job.meta;
    /**
     * Why the job runs, if it has waited. A job that was enqueued with `children` finds their outcomes here.
     * @readonly
     */
    this.resumed = job.resumed;
  }

  /**
   * Aborts when the job is to stop: on a cancel, a timeout or a shutdown, and when a wait ends the run.
   * @returns {AbortSignal}
   */
  get abortSignal() {
    return this.#run.abortSignal;
  }

  /**
   * Shows how much of the work is done.
   * @param {number} share from 0 to 1
   * @param {string} [note]
   * @returns {void}
   */
  progress(share, note) {
    if (typeof share !== "number") throw invalid("progress", "a number from 0 to 1", share);
    // 0 of 0 is no reason to fail a job.
    const progress = Math.min(Math.max(share || 0, 0), 1);
    this.#run.send(JSON.stringify({ progress, note: note?.toString().slice(0, 1024) }).slice(1, -1));
  }

  /**
   * Writes to jobd's log under this job. It formats as console.log does.
   * @param {...unknown} values
   * @returns {void}
   */
  log(...values) {
    this.#run.log(format(...values));
  }

  /**
   * Does the work and saves its value. Later runs of the job get that value instead. Both get it as JSON gives it back.
   * @template T
   * @param {string} name
   * @param {() => T | PromiseLike<T>} work
   * @returns {Promise<T>}
   */
  step(name, work) {
    nonEmpty(name, "a step's name");
    if (typeof work !== "function") throw invalid(`the work of the step "${name}"`, "a function", work);
    return this.#guard(this.#run.durable.step(name, work));
  }

  /**
   * Suspends the job for a time. The handler then runs again from the top.
   * @param {string} name
   * @param {Duration} duration
   * @param {{hold?: "queue" | "key"}} [options] with `hold`, no other job of the queue or the key starts meanwhile
   * @returns {Promise<void>}
   */
  sleep(name, duration, options = {}) {
    checkOptions(options, "sleep", ["hold"]);
    return this.#wait(
      { name: nonEmpty(name, "a sleep's name"), kind: "sleep" },
      { for: delay(duration, `the length of the sleep "${name}"`), hold: options.hold && holdScope(options.hold, "hold") },
    );
  }

  /**
   * Suspends the job until it gets a signal, and returns the signal's value. After `timeout` it throws a WaitTimeoutError.
   * @template [Value=unknown]
   * @param {string} signal
   * @param {{timeout?: Duration, name?: string}} [options] `name` tells several waits for one signal apart
   * @returns {Promise<Value>}
   */
  waitFor(signal, options = {}) {
    checkOptions(options, "waitFor", ["timeout", "name"]);
    nonEmpty(signal, "a signal's name");
    return this.#wait(
      { name: nonEmpty(options.name ?? signal, "a wait's name"), kind: "signal", signal },
      { signal, for: timeLimit(options.timeout) },
    );
  }

  /**
   * Suspends the job until these children have ended, and returns their results in order, or their outcomes with
   * `onChildFailure: "continue"`. After `timeout` it throws a WaitTimeoutError.
   * @template Result
   * @template {"fail" | "continue"} [Policy="fail"]
   * @param {string} name
   * @param {import("./types.js").Many<import("./types.js").Job<Result>>} jobs
   * @param {{onChildFailure?: Policy, timeout?: Duration}} [options]
   * @returns {Promise<Policy extends "continue" ? import("./types.js").ChildOutcome<Result>[] : Result[]>}
   */
  children(name, jobs, options = {}) {
    checkOptions(options, "children", ["onChildFailure", "timeout"]);
    nonEmpty(name, "the name of a call of children");
    if (typeof jobs !== "object" || !(Symbol.iterator in Object(jobs) || Symbol.asyncIterator in Object(jobs))) {
      throw invalid(`the children "${name}"`, "an array or another iterable of jobs", jobs);
    }
    const policy = childFailure(options.onChildFailure ?? "fail", "onChildFailure");
    return this.#wait({ name, kind: "children" }, { children: [], on_child_failure: policy, for: timeLimit(options.timeout) }, jobs);
  }

  /**
   * @param {Parameters<import("./durable.js").Durable["wait"]>} call
   * @returns {Promise<any>}
   */
  #wait(...call) {
    return this.#guard(this.#run.durable.wait(...call));
  }

  /**
   * A cancel or a fault rejects calls that the handler may not be awaiting yet. The run's answer tells of it,
   * so it must not end the whole worker as an unhandled rejection.
   * @param {Promise<any>} call
   * @returns {Promise<any>}
   */
  #guard(call) {
    const guarded = call.catch((error) => {
      if (this.#run.cancelled || this.#run.fault) guarded.catch(() => {});
      throw error;
    });
    return guarded;
  }
}

/**
 * @param {Duration | undefined} timeout
 * @returns {number | string | undefined}
 */
function timeLimit(timeout) {
  return timeout === undefined || timeout === Infinity ? undefined : delay(timeout, "timeout");
}
