import { PermanentError } from "./errors.js";
import { parse, stringify } from "./json.js";
import { isObject } from "./values.js";

/** @typedef {import("./types.js").Call} Call */
/** @typedef {import("./types.js").Ending} Ending */

const STATE_BYTES = 1 << 20;
const KINDS = ["step", "sleep", "signal", "children"];
const RESTORE = "restore the code and run `jobd dead retry`, or delete the job";

/** The durable calls that a job has made, as its state holds them. Every error that it throws is permanent. */
export class Journal {
  /**
   * The finished calls. They are kept as text, so that a handler that changes a value does not change the state.
   * @type {Map<string, string>}
   */
  #done = new Map();
  /** @type {Set<string>} */
  #used = new Set();
  /** @type {Call | undefined} */
  #waiting;
  /**
   * How the call in #waiting ended. A retry is told again, so it stays out of the state until the next wait.
   * @type {string | undefined}
   */
  #resumed;

  /** @param {unknown} state */
  constructor(state) {
    if (state === undefined || state === null) return;
    if (!isState(state)) {
      throw new PermanentError(
        "this job's state was not written by a jobd library of this version: finish the job with the handler that began it, or delete it",
      );
    }
    for (const [name, ending] of Object.entries(state.done)) this.#done.set(name, stringify(ending));
    this.#waiting = state.waiting ?? undefined;
  }

  /**
   * Notes that the run has come to a call.
   * @param {Call} call
   * @returns {Ending | "waiting" | undefined} how it ended, or that the job last waited in it, or nothing if it is new
   */
  reach({ name, kind, signal }) {
    const quoted = JSON.stringify(name);
    if (this.#used.has(name)) {
      throw new PermanentError(`the name ${quoted} is used twice in one run: give each call its own, in a loop with its index`);
    }
    this.#used.add(name);
    const waiting = this.#waiting?.name === name ? this.#waiting : undefined;
    const stored = waiting ?? parse(this.#done.get(name) ?? "null");
    if (!stored) return undefined;
    if (stored.kind !== kind) {
      throw new PermanentError(`the code has changed: ${quoted} was a ${stored.kind} call and is now a ${kind} call; ${RESTORE}`);
    }
    if (waiting && waiting.signal !== signal) {
      throw new PermanentError(`the code has changed: ${quoted} waited for the signal "${waiting.signal}" and now for "${signal}"; ${RESTORE}`);
    }
    return waiting ? "waiting" : stored;
  }

  /**
   * Throws unless the run has come to the call that the job last waited in.
   * @param {string} instead what the run did
   * @returns {void}
   */
  checkResumed(instead) {
    if (!this.#waiting || this.#used.has(this.#waiting.name)) return;
    const { kind, name } = this.#waiting;
    throw new PermanentError(
      `the code has changed: the job waited in the ${kind} call ${JSON.stringify(name)}, but ${instead} without coming to it; ${RESTORE}`,
    );
  }

  /**
   * Notes how the call that the job last waited in has ended.
   * @param {Ending} ending
   * @returns {void}
   */
  resume(ending) {
    this.#resumed = stringify({ kind: this.#waiting?.kind, ...ending });
  }

  /**
   * @param {string} name
   * @param {string} value as JSON
   * @returns {string} the new state
   */
  addStep(name, value) {
    this.#done.set(name, `{"kind":"step","value":${value}}`);
    try {
      return encode(this.#done, this.#waiting);
    } catch (error) {
      this.#done.delete(name);
      throw error;
    }
  }

  /**
   * @param {Call} call
   * @returns {string} the state to store with a wait in this call
   */
  stateForWait(call) {
    const done = new Map(this.#done);
    if (this.#waiting && this.#resumed) done.set(this.#waiting.name, this.#resumed);
    return encode(done, call);
  }
}

/**
 * @param {unknown} state
 * @returns {state is {done: Record<string, Ending>, waiting?: Call}}
 */
function isState(state) {
  if (!isObject(state) || state.sdk !== 1 || !isObject(state.done)) return false;
  if (state.waiting && (typeof state.waiting.name !== "string" || !KINDS.includes(state.waiting.kind))) return false;
  return Object.values(state.done).every((ending) => KINDS.includes(ending?.kind));
}

/**
 * @param {Map<string, string>} done
 * @param {Call | undefined} waiting
 * @returns {string}
 */
function encode(done, waiting) {
  const members = Array.from(done, ([name, ending]) => `${JSON.stringify(name)}:${ending}`);
  const state = `{"sdk":1,"done":{${members}}${waiting ? `,"waiting":${JSON.stringify(waiting)}` : ""}}`;
  const bytes = Buffer.byteLength(state);
  if (bytes <= STATE_BYTES) return state;
  const [name, ending] = [...done].reduce((a, b) => (b[1].length > a[1].length ? b : a), ["", ""]);
  throw new PermanentError(
    `the job's state would have ${bytes} bytes, over the limit of 1 MiB, and the largest call is ${JSON.stringify(name)} ` +
      `with ${Buffer.byteLength(ending)}: store large values elsewhere and return their address`,
  );
}
