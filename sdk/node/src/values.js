// Checks what callers pass, and turns it into jobd's forms.
import { inspect } from "node:util";

/**
 * @param {string} what
 * @param {string} wanted
 * @param {unknown} value
 * @returns {TypeError}
 */
export function invalid(what, wanted, value) {
  return new TypeError(`${what} must be ${wanted}, not ${inspect(value, { depth: 0, maxStringLength: 100 })}`);
}

/**
 * @param {unknown} value
 * @param {string} what
 * @returns {number | string} seconds, or the string as it is
 */
export function duration(value, what) {
  if (typeof value === "number" && Number.isFinite(value)) return Math.ceil(value) / 1000;
  if (typeof value === "string" && /^-?((\d+(\.\d*)?|\.\d+)(d|h|ms|m|s))+$/.test(value)) return value;
  throw invalid(what, 'milliseconds or a string such as "90s" or "1d12h"', value);
}

/**
 * The length of a wait. One that is already over, such as the time until a past date, is zero.
 * @param {unknown} value
 * @param {string} what
 * @returns {number | string}
 */
export function delay(value, what) {
  const length = duration(value, what);
  return String(length).startsWith("-") ? 0 : length;
}

/**
 * @param {unknown} value
 * @param {string} what
 * @returns {string}
 */
export function time(value, what) {
  const date = typeof value === "number" ? new Date(value) : value;
  if (date instanceof Date && !Number.isNaN(date.getTime())) return date.toISOString();
  if (typeof value === "string" && /^\d{4}-\d\d-\d\dT[\d:.]+(Z|[+-]\d\d:\d\d)$/i.test(value)) return value;
  throw invalid(what, "a Date, milliseconds since 1970, or an RFC 3339 string with a zone", value);
}

/**
 * @param {unknown} value
 * @param {string} what
 * @returns {string}
 */
export function name(value, what) {
  const text = typeof value === "bigint" || Number.isFinite(value) ? String(value) : value;
  if (typeof text === "string" && Buffer.byteLength(text) <= 1024) return text;
  throw invalid(what, "a number or a string of at most 1 KiB", value);
}

/**
 * @param {unknown} value
 * @param {string} what
 * @returns {string}
 */
export function nonEmpty(value, what) {
  if (typeof value === "string" && value !== "") return value;
  throw invalid(what, "a string that is not empty", value);
}

/**
 * @param {unknown} value
 * @param {string} what
 * @returns {string}
 */
export function queueName(value, what) {
  if (typeof value === "string" && /^[\w.-]{1,128}$/.test(value)) return value;
  throw invalid(what, 'a name of up to 128 letters, digits, "_", "-" and "."', value);
}

/**
 * @param {number} least
 * @param {number} [most]
 * @returns {(value: unknown, what: string) => number}
 */
export function wholeNumber(least, most = Infinity) {
  return (value, what) => {
    if (typeof value === "number" && Number.isInteger(value) && value >= least && value <= most) return value;
    throw invalid(what, `a whole number from ${least}${most < Infinity ? ` to ${most}` : ""}`, value);
  };
}

/**
 * @param {...string} choices
 * @returns {(value: unknown, what: string) => string}
 */
export function oneOf(...choices) {
  return (value, what) => {
    if (typeof value === "string" && choices.includes(value)) return value;
    throw invalid(what, choices.map((choice) => `"${choice}"`).join(" or "), value);
  };
}

/**
 * @param {unknown} value
 * @returns {value is Record<string, any>}
 */
export function isObject(value) {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/**
 * Refuses a misspelt option, which would otherwise have no effect.
 * @param {unknown} options
 * @param {string} what
 * @param {string[]} known
 * @returns {void}
 */
export function checkOptions(options, what, known) {
  if (!isObject(options)) throw invalid(`the options of ${what}`, "an object", options);
  const unknown = Object.keys(options).find((option) => !known.includes(option));
  if (unknown !== undefined) throw new TypeError(`${what} has no option "${unknown}": use ${known.join(", ")}`);
}
