/**
 * @param {string} what
 * @param {string} wanted
 * @param {unknown} value
 * @returns {TypeError}
 */
export function invalid(what: string, wanted: string, value: unknown): TypeError;
/**
 * @param {unknown} value
 * @param {string} what
 * @returns {number | string} seconds, or the string as it is
 */
export function duration(value: unknown, what: string): number | string;
/**
 * The length of a wait. One that is already over, such as the time until a past date, is zero.
 * @param {unknown} value
 * @param {string} what
 * @returns {number | string}
 */
export function delay(value: unknown, what: string): number | string;
/**
 * @param {unknown} value
 * @param {string} what
 * @returns {string}
 */
export function time(value: unknown, what: string): string;
/**
 * @param {unknown} value
 * @param {string} what
 * @returns {string}
 */
export function name(value: unknown, what: string): string;
/**
 * @param {unknown} value
 * @param {string} what
 * @returns {string}
 */
export function nonEmpty(value: unknown, what: string): string;
/**
 * @param {unknown} value
 * @param {string} what
 * @returns {string}
 */
export function queueName(value: unknown, what: string): string;
/**
 * @param {number} least
 * @param {number} [most]
 * @returns {(value: unknown, what: string) => number}
 */
export function wholeNumber(least: number, most?: number | undefined): (value: unknown, what: string) => number;
/**
 * @param {...string} choices
 * @returns {(value: unknown, what: string) => string}
 */
export function oneOf(...choices: string[]): (value: unknown, what: string) => string;
/**
 * @param {unknown} value
 * @returns {value is Record<string, any>}
 */
export function isObject(value: unknown): value is Record<string, any>;
/**
 * Refuses a misspelt option, which would otherwise have no effect.
 * @param {unknown} options
 * @param {string} what
 * @param {string[]} known
 * @returns {void}
 */
export function checkOptions(options: unknown, what: string, known: string[]): void;
