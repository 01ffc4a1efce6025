// JSON that loses nothing silently: integers that a number cannot hold are BigInts, in both directions.
import { randomUUID } from "node:crypto";

// JSON.parse and JSON.stringify carry a big integer as a string that starts with this, which no other string does.
const MARK = randomUUID();
const MARKED = new RegExp(`"${MARK}(-?\\d+)"`, "g");
const LONG_NUMBER = /(?:^|[:,[\s])-?\d{16}/;
const TOKEN = /\\.|"|-?\d[\d.eE+-]*/g;

/**
 * @param {string} text
 * @returns {any}
 */
export function parse(text) {
  if (!LONG_NUMBER.test(text)) return JSON.parse(text);
  let inString = false;
  const marked = text.replace(TOKEN, (token) => {
    if (token === '"') inString = !inString;
    const big = !inString && /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
    return big ? `"${MARK}${token}"` : token;
  });
  if (marked.length === text.length) return JSON.parse(text);
  return JSON.parse(marked, (_, value) =>
    typeof value === "string" && value.startsWith(MARK) ? BigInt(value.slice(MARK.length)) : value,
  );
}

/**
 * Throws a TypeError where JSON.stringify would write null or {} in place of data.
 * @param {unknown} value
 * @returns {string}
 */
export function stringify(value) {
  if (value === undefined || value === null) return "null";
  let marked = false;
  const text = JSON.stringify(value, (key, member) => {
    if (typeof member === "bigint") {
      marked = true;
      return MARK + member;
    }
    const lost = unfit(member);
    if (lost) throw new TypeError(`JSON cannot hold ${lost}${key && ` (at ${JSON.stringify(key)})`}`);
    return member;
  });
  if (text === undefined) throw new TypeError(`JSON cannot hold a ${typeof value}`);
  return marked ? text.replace(MARKED, "$1") : text;
}

/**
 * @param {unknown} value
 * @returns {string} what the value is, if JSON would lose it
 */
function unfit(value) {
  if (typeof value === "number") return Number.isFinite(value) ? "" : String(value);
  if (typeof value !== "object") return "";
  if (value instanceof Map) return "a Map: use Object.fromEntries";
  if (value instanceof Set) return "a Set: spread it into an array";
  return value instanceof Promise ? "a Promise: await it" : "";
}
