import { setImmediate as nextTurn } from "node:timers/promises";
import { Checkpoints } from "./checkpoints.js";
import { chunks, toEntry } from "./entry.js";
import { PermanentError, WaitTimeoutError } from "./errors.js";
import { Journal } from "./journal.js";
import { parse, stringify } from "./json.js";
import { scope } from "./scope.js";

/** @typedef {import("./types.js").Call} Call */
/** @typedef {import("./types.js").Ending} Ending */

/**
 * A wait ends the run by never settling, which no `catch` can swallow. The handler is then collected as garbage.
 * @returns {Promise<never>}
 */
const never = () => new Promise(() => {});

/** The steps and the wait of one run. A plain job never makes one of these. */
export class Durable {
  /** @type {import("./run.js").Run} */
  #run;
  /** How many calls are at work. The run does not answer before they have ended. */
  busy = 0;
  /** @type {{call: Call, wait: object} | undefined} */
  pending;

  /** @param {import("./run.js").Run} run */
  constructor(run) {
    this.#run = run;
    this.journal = new Journal(run.job.state);
    this.checkpoints = new Checkpoints((state) => run.send(`"state":${state}`));
  }

  /**
   * @param {string} name
   * @param {() => unknown} work
   * @returns {Promise<any>}
   */
  async step(name, work) {
    const run = this.#run;
    if (run.over) return never();
    const stored = this.#reach({ name, kind: "step" });
    if (typeof stored === "object") return stored.value;
    return this.#whileBusy(async () => {
      const value = await scope.run({ run, step: name }, work);
      const text = this.#orFail(() => toJson(value, `the value of the step ${JSON.stringify(name)}`));
      await this.checkpoints.save(this.#orFail(() => this.journal.addStep(name, text)));
      return parse(text);
    });
  }

  /**
   * Returns the value of a wait that is over, or else suspends the job.
   * @param {Call} call
   * @param {{for?: number | string, on_child_failure?: string, [member: string]: unknown}} wait
   * @param {import("./types.js").Many<import("./types.js").Job>} [children]
   * @returns {Promise<any>}
   */
  async wait(call, wait, children) {
    if (this.#run.over) return never();
    this.#orFail(() => this.#checkAlone(call));
    let ending = this.#reach(call);
    const { resumed } = this.#run.job;
    if (ending === "waiting" && resumed) ending = await this.#whileBusy(() => this.#resume(call, resumed, wait.on_child_failure));
    if (typeof ending === "object") {
      if (ending.timed_out) throw new WaitTimeoutError(`the wait ${JSON.stringify(call.name)} timed out`);
      return ending.value;
    }
    this.#orFail(() => this.journal.checkResumed(`reached the wait ${JSON.stringify(call.name)}`));
    this.pending = { call, wait };
    await this.#whileBusy(() => children && this.#spawn(children));
    return never();
  }

  /**
   * @param {Call} call
   * @returns {ReturnType<Journal["reach"]>}
   */
  #reach(call) {
    if (this.#run.fault) throw this.#run.fault.error;
    if (this.#run.cancelled) throw this.#run.cancelled;
    return this.#orFail(() => this.journal.reach(call));
  }

  /**
   * @param {Call} call
   * @returns {void}
   */
  #checkAlone({ name }) {
    const { run, step } = scope.getStore() ?? {};
    if (run === this.#run && step !== undefined) {
      throw new PermanentError(`the wait "${name}" is inside the step "${step}": move it out, since a step cannot be suspended`);
    }
    if (this.pending) {
      throw new PermanentError(
        `two waits at once, "${this.pending.call.name}" and "${name}": await one after the other, or use timeout or children`,
      );
    }
  }

  /**
   * @param {Call} call
   * @param {import("./types.js").Resumed} resumed
   * @param {string | undefined} onChildFailure
   * @returns {Promise<Ending>}
   */
  async #resume({ name, kind }, resumed, onChildFailure) {
    try {
      /** @type {Ending} */
      let ending;
      if (resumed.by === "time") ending = kind === "sleep" ? { value: null } : { timed_out: true };
      else if (resumed.by !== kind) throw new PermanentError(`the ${kind} call "${name}" cannot be resumed by ${resumed.by}`);
      else if (resumed.by === "signal") ending = { value: resumed.value ?? null };
      else {
        const outcomes = resumed.results ?? (await this.#fetchOutcomes(name));
        ending = { value: onChildFailure === "continue" ? outcomes : results(name, outcomes) };
      }
      this.journal.resume(ending);
      return ending;
    } catch (error) {
      throw this.#run.fail(error);
    }
  }

  /**
   * @param {string} name
   * @returns {Promise<import("./types.js").ChildOutcome[]>}
   */
  async #fetchOutcomes(name) {
    const { api, job } = this.#run;
    const problem = `the results of the children "${name}" are over 16 MiB`;
    if (!api) throw new PermanentError(`${problem}: have them return less, or give the app a url and a token to read them with`);
    const outcomes = await api.children(job.queue, job.ref);
    if (outcomes.some(({ cut }) => cut)) throw new PermanentError(`${problem} for one child's stages: have them return less`);
    return outcomes;
  }

  /**
   * @param {import("./types.js").Many<import("./types.js").Job>} children
   * @returns {Promise<void>}
   */
  async #spawn(children) {
    const run = this.#run;
    try {
      for await (const chunk of chunks(children, (job) => ({ text: stringify(toEntry(job)) }))) {
        if (run.cancelled) throw run.cancelled;
        run.send(`"spawn":[${chunk.map(({ text }) => text)}]`);
        // Other jobs, and a cancel line, get their turn between the chunks.
        await nextTurn();
      }
    } catch (error) {
      // Some children may have been sent, and only a failure of the run takes them back.
      throw run.fail(error);
    }
  }

  /**
   * @template T
   * @param {() => T} work
   * @returns {Promise<Awaited<T>>}
   */
  async #whileBusy(work) {
    this.busy++;
    try {
      return await work();
    } finally {
      this.busy--;
      // The handler's other branches go on first, so that a second wait or an error among them is seen.
      setImmediate(() => this.#run.answerIfDone());
    }
  }

  /**
   * What the check throws fails the run, even if the handler catches it.
   * @template T
   * @param {() => T} check
   * @returns {T}
   */
  #orFail(check) {
    try {
      return check();
    } catch (error) {
      throw this.#run.fail(error);
    }
  }
}

/**
 * A value that cannot be JSON fails the job for good, since a retry would only repeat the work.
 * @param {unknown} value
 * @param {string} what
 * @returns {string}
 */
export function toJson(value, what) {
  try {
    return stringify(value);
  } catch (error) {
    throw new PermanentError(`${what} cannot be JSON: ${error instanceof Error ? error.message : error}`);
  }
}

/**
 * @param {string} name
 * @param {import("./types.js").ChildOutcome[]} outcomes
 * @returns {unknown[]}
 */
function results(name, outcomes) {
  return outcomes.map(({ outcome, result }, index) => {
    if (outcome === "succeeded") return result ?? null;
    throw new PermanentError(`child ${index} of "${name}" is ${outcome}, and the call no longer has onChildFailure: "continue"`);
  });
}
