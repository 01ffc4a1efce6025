/**
 * @param {string} text
 * @returns {any}
 */
export function parse(text: string): any;
/**
 * Throws a TypeError where JSON.stringify would write null or {} in place of data.
 * @param {unknown} value
 * @returns {string}
 */
export function stringify(value: unknown): string;
