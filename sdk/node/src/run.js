import { Context } from "./context.js";
import { Durable, toJson } from "./durable.js";
import { failure } from "./errors.js";
import { scope } from "./scope.js";

// jobd cuts a log line there.
const LOG_BYTES = 8192;
const NO_BYTES = Buffer.alloc(0);

/** One call of a handler, from its job line to its answer. */
export class Run {
  answered = false;
  /**
   * An error that decides the run, whatever the handler does afterwards.
   * @type {{error: unknown} | undefined}
   */
  fault;
  /** @type {Error | undefined} */
  cancelled;
  /** @type {import("./api.js").Api | undefined} */
  api;
  #ended = false;
  /** @type {unknown} */
  #result;
  /** @type {Durable | undefined} */
  #durable;
  /** @type {AbortController | undefined} */
  #controller;
  /** The start of a printed line. */
  #printed = NO_BYTES;

  /**
   * @param {import("./types.js").JobLine} job
   * @param {import("./types.js").Host} host
   */
  constructor(job, host) {
    this.job = job;
    this.host = host;
  }

  /** @returns {Durable} */
  get durable() {
    return (this.#durable ??= new Durable(this));
  }

  /**
   * Whether it is too late for another durable call.
   * @returns {boolean}
   */
  get over() {
    // A step that is still at work may have steps of its own.
    return this.answered || (this.#ended && scope.getStore()?.step === undefined);
  }

  /**
   * It is made on first use, since it costs more than the rest of a plain job.
   * @returns {AbortSignal}
   */
  get abortSignal() {
    this.#controller ??= new AbortController();
    if (this.cancelled) this.#controller.abort(this.cancelled);
    return this.#controller.signal;
  }

  /**
   * @param {import("./registry.js").Registry} registry
   * @returns {void}
   */
  start(registry) {
    this.api = registry.api;
    /** @type {any} */
    let result;
    try {
      const handler = registry.find(this.job);
      if (this.job.state !== undefined) this.#durable = new Durable(this);
      result = scope.run({ run: this }, call, handler, new Context(this), this.job.payload);
    } catch (error) {
      this.fail(error);
    }
    if (!(result instanceof Promise)) return this.#end(result);
    result.then(
      (value) => this.#end(value),
      (error) => this.#end(void this.fail(error)),
    );
  }

  /**
   * @param {unknown} error
   * @returns {unknown} the same, to throw
   */
  fail(error) {
    this.fault ??= { error };
    return error;
  }

  /**
   * @param {string} members of a line about this run
   * @returns {void}
   */
  send(members) {
    if (!this.answered) this.host.send(`{"seq":${this.job.seq},${members}}`);
  }

  /**
   * @param {string} text
   * @returns {void}
   */
  log(text) {
    if (this.answered) process.stderr.write(`${text}\n`);
    else this.send(`"log":${JSON.stringify(text.slice(0, LOG_BYTES))}`);
  }

  /**
   * Logs the whole lines of a print as one entry, and keeps the rest for the next.
   * @param {Buffer} bytes
   * @returns {void}
   */
  print(bytes) {
    const all = Buffer.concat([this.#printed, bytes]);
    const last = all.lastIndexOf("\n");
    const end = all.length - last > LOG_BYTES ? all.length : last;
    this.#printed = all.subarray(end + 1);
    for (let start = 0; start < end; ) {
      // An entry that jobd would cut is split, between lines where it has several.
      const limit = Math.min(start + LOG_BYTES, end);
      const newline = limit === end ? limit : start + all.subarray(start, limit).lastIndexOf("\n");
      const stop = newline > start ? newline : limit;
      this.log(all.toString("utf8", start, stop));
      start = stop === newline ? stop + 1 : stop;
    }
  }

  /** @returns {void} */
  saved() {
    this.#durable?.checkpoints.saved();
  }

  /** @returns {void} */
  cancel() {
    const reason = this.#abort("jobd has stopped this job");
    this.#durable?.checkpoints.close(reason);
  }

  /**
   * Tells the run that jobd sends no more lines.
   * @returns {void}
   */
  disconnect() {
    this.durable.checkpoints.close(new Error("jobd closed the worker's stdin before it had saved the step"));
  }

  /**
   * Answers once the handler has ended or waits, and none of its steps is still at work.
   * @returns {void}
   */
  answerIfDone() {
    const durable = this.#durable;
    if (this.answered || durable?.busy || !(this.#ended || durable?.pending)) return;
    if (!this.#ended) this.#abort("the job is suspended");
    if (this.#printed.length > 0) this.log(this.#printed.toString());
    this.send(this.#answer());
    this.answered = true;
    this.host.ended(this.job.seq);
  }

  /**
   * @param {unknown} result
   * @returns {void}
   */
  #end(result) {
    this.#ended = true;
    this.#result = result;
    this.answerIfDone();
  }

  /**
   * @param {string} message
   * @returns {Error}
   */
  #abort(message) {
    const reason = (this.cancelled ??= Object.assign(new Error(message), { name: "AbortError" }));
    scope.run({ run: this }, () => this.#controller?.abort(reason));
    return reason;
  }

  /** @returns {string} */
  #answer() {
    const durable = this.#durable;
    try {
      if (this.fault) throw this.fault.error;
      if (durable?.pending) {
        return `"wait":${JSON.stringify(durable.pending.wait)},"state":${durable.journal.stateForWait(durable.pending.call)}`;
      }
      durable?.journal.checkResumed("returned");
      return `"ok":true,"result":${toJson(this.#result, "the job's result")}`;
    } catch (error) {
      const unsaved = durable?.checkpoints.unsaved;
      return failure(error) + (unsaved ? `,"state":${unsaved}` : "");
    }
  }
}

/**
 * Calls a handler, and makes a real promise of a query builder or any other object with a `then` method.
 * @param {import("./types.js").Handler} handler
 * @param {Context} ctx
 * @param {unknown} payload
 * @returns {unknown}
 */
function call(handler, ctx, payload) {
  /** @type {any} */
  const result = handler(ctx, payload);
  return typeof result?.then === "function" ? Promise.resolve(result) : result;
}
