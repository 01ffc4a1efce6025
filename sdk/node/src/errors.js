import { inspect } from "node:util";
import { delay } from "./values.js";

// jobd keeps the last 4 KiB of an error, and shows a parent only the last 500 bytes of its child's.
// A JavaScript stack has its message first, so a long one is shortened in the middle and ends with the message again.
const ERROR_BYTES = 3600;
const ERROR_TAIL_BYTES = 1200;
const SUMMARY_BYTES = 450;
const LIBRARY = new URL(".", import.meta.url).href;

/** Sends the job to the dead list at once. */
export class PermanentError extends Error {
  /**
   * @param {string} [message]
   * @param {{cause?: unknown}} [options]
   */
  constructor(message, options) {
    super(message, options);
  }

  /** @returns {string} */
  get name() {
    return this.constructor.name;
  }
}

/** The time limit of `waitFor` or `children` has passed. A retry would see the same, so it is permanent. */
export class WaitTimeoutError extends PermanentError {}

/** Fails the attempt, and has the next one start after a time in place of the queue's backoff. */
export class RetryError extends Error {
  /**
   * @param {string} [message]
   * @param {{after?: import("./types.js").Duration, cause?: unknown}} [options]
   */
  constructor(message, options = {}) {
    super(message, options);
    /** Seconds, or a duration's string. */
    this.retryAfter = options.after === undefined ? undefined : delay(options.after, "after");
  }

  /** @returns {string} */
  get name() {
    return this.constructor.name;
  }
}

/** Says that the handler cannot work just now, which the queue's breaker counts. */
export class UnavailableError extends RetryError {}

/** jobd's API refused a request. */
export class ApiError extends Error {
  /**
   * @param {number} status
   * @param {string} code
   * @param {string} message
   */
  constructor(status, code, message) {
    super(`jobd answered ${status}: ${message}`);
    this.name = "ApiError";
    this.status = status;
    /** The code of docs/api.md, or "" if something other than jobd answered. */
    this.code = code;
  }
}

/**
 * The members of the answer for something that a handler threw.
 * @param {unknown} error
 * @returns {string}
 */
export function failure(error) {
  return JSON.stringify({
    ok: false,
    error: shorten(describe(error, new Set())),
    permanent: error instanceof PermanentError || undefined,
    unavailable: error instanceof UnavailableError || undefined,
    retry_after: error instanceof RetryError ? error.retryAfter : undefined,
  }).slice(1, -1);
}

/**
 * An error's stack and those of its causes. Its other properties are left out, since they often hold credentials.
 * @param {any} error
 * @param {Set<unknown>} seen
 * @returns {string}
 */
function describe(error, seen) {
  if (typeof error?.stack !== "string") return typeof error === "string" ? error : inspect(error);
  seen.add(error);
  let text = withoutOwnFrames(error.stack.includes(error.message) ? error.stack : `${error.message}\n${error.stack}`);
  for (const cause of [error.cause, ...(error instanceof AggregateError ? error.errors : [])]) {
    if (cause !== undefined && !seen.has(cause) && seen.size < 20) text += `\nCaused by: ${describe(cause, seen)}`;
  }
  return text;
}

/**
 * Leaves out the library's frames, and Node's below the handler, which are the same for every job.
 * @param {string} stack
 * @returns {string}
 */
function withoutOwnFrames(stack) {
  const lines = stack.split("\n").filter((line) => !(line.startsWith("    at ") && line.includes(LIBRARY)));
  while (/^ {4}at (.* \()?node:/.test(lines.at(-1) ?? "")) lines.pop();
  return lines.join("\n");
}

/**
 * @param {string} text
 * @returns {string}
 */
function shorten(text) {
  const bytes = Buffer.from(text);
  if (bytes.length <= SUMMARY_BYTES) return text;
  const summary = bytes.toString("utf8", 0, SUMMARY_BYTES).split("\n    at ")[0];
  if (bytes.length <= ERROR_BYTES) return text.includes("\n    at ") ? `${text}\n${summary}` : text;
  return `${bytes.subarray(0, ERROR_BYTES - ERROR_TAIL_BYTES)}\n[…]\n${bytes.subarray(-ERROR_TAIL_BYTES)}\n${summary}`;
}
