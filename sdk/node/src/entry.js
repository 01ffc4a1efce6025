// Turns jobs into the entries of docs/jobs.md.
import { duration, invalid, isObject, name, oneOf, queueName, time, wholeNumber } from "./values.js";

/** @typedef {import("./types.js").Job} Job */

const CHUNK_JOBS = 1000;
// In UTF-16 units, so a chunk of several jobs has at most 3 MiB.
const CHUNK_LENGTH = 1 << 20;

export const childFailure = oneOf("fail", "continue");

/** @type {Record<string, (value: unknown, what: string) => unknown>} */
const CONVERTERS = {
  payload: (value) => value,
  queue: queueName,
  id: name,
  type: name,
  key: name,
  meta,
  priority: wholeNumber(-100, 100),
  runAt: time,
  delay: duration,
  expiresAt: time,
  expiresIn: duration,
  enqueuedAt: time,
  maxAttempts: wholeNumber(1),
  timeout: duration,
  keep: duration,
  lock: name,
  unique: name,
  uniqueFor: duration,
  cache: name,
  debounce: name,
  debounceMax: duration,
  then: (value, what) => (Array.isArray(value) ? list(value, what) : toEntry(value)),
  children: list,
  onChildFailure: childFailure,
  signal: name,
};

const FIELDS = new Map(
  Object.entries(CONVERTERS).map(([field, convert]) => [
    field,
    { convert, member: field.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`) },
  ]),
);

/**
 * @param {unknown} job
 * @returns {Record<string, any>}
 */
export function toEntry(job) {
  // A promise or a task has no fields of a job, and would pass for an empty one.
  if (!isObject(job) || typeof job.then === "function" || typeof job.job === "function") {
    throw invalid("a job", "what task.job(payload) returns, or an object such as {queue, payload}", job);
  }
  /** @type {Record<string, unknown>} */
  const entry = {};
  for (const [field, value] of Object.entries(job)) {
    const known = FIELDS.get(field);
    if (!known) {
      throw new TypeError(`a job has no field "${field}": put data in its payload, or use ${[...FIELDS.keys()].join(", ")}`);
    }
    if (value !== undefined && value !== null) entry[known.member] = known.convert(value, field);
  }
  if (entry.signal && !entry.id) throw new TypeError("a signal needs the id or the ref of the job that waits for it");
  return entry;
}

/**
 * @param {unknown} jobs
 * @param {string} what
 * @returns {Record<string, any>[]}
 */
function list(jobs, what) {
  if (!Array.isArray(jobs)) throw invalid(what, "an array of jobs", jobs);
  return jobs.map(toEntry);
}

/**
 * @param {unknown} pairs
 * @param {string} what
 * @returns {Record<string, unknown>}
 */
function meta(pairs, what) {
  if (isObject(pairs) && Object.values(pairs).every((value) => typeof value !== "object")) return pairs;
  throw invalid(what, "an object of strings", pairs);
}

/**
 * Encodes any number of jobs in chunks of a bounded size, reading no further ahead than one chunk.
 * @template {{text: string}} Encoded
 * @param {import("./types.js").Many<Job>} jobs
 * @param {(job: Job) => Encoded} encode
 * @returns {AsyncGenerator<Encoded[]>}
 */
export async function* chunks(jobs, encode) {
  /** @type {Encoded[]} */
  let chunk = [];
  let length = 0;
  for await (const job of jobs) {
    const encoded = encode(job);
    if (chunk.length === CHUNK_JOBS || (chunk.length > 0 && length + encoded.text.length > CHUNK_LENGTH)) {
      yield chunk;
      chunk = [];
      length = 0;
    }
    chunk.push(encoded);
    length += encoded.text.length;
  }
  if (chunk.length > 0) yield chunk;
}
