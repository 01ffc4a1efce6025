/**
 * The members of the answer for something that a handler threw.
 * @param {unknown} error
 * @returns {string}
 */
export function failure(error: unknown): string;
/** Sends the job to the dead list at once. */
export class PermanentError extends Error {
    /**
     * @param {string} [message]
     * @param {{cause?: unknown}} [options]
     */
    constructor(message?: string | undefined, options?: {
        cause?: unknown;
    } | undefined);
    /** @returns {string} */
    get name(): string;
}
/** The time limit of `waitFor` or `children` has passed. A retry would see the same, so it is permanent. */
export class WaitTimeoutError extends PermanentError {
}
/** Fails the attempt, and has the next one start after a time in place of the queue's backoff. */
export class RetryError extends Error {
    /**
     * @param {string} [message]
     * @param {{after?: import("./types.js").Duration, cause?: unknown}} [options]
     */
    constructor(message?: string | undefined, options?: {
        after?: import("./types.js").Duration | undefined;
        cause?: unknown;
    } | undefined);
    /** Seconds, or a duration's string. */
    retryAfter: string | number | undefined;
    /** @returns {string} */
    get name(): string;
}
/** Says that the handler cannot work just now, which the queue's breaker counts. */
export class UnavailableError extends RetryError {
}
/** jobd's API refused a request. */
export class ApiError extends Error {
    /**
     * @param {number} status
     * @param {string} code
     * @param {string} message
     */
    constructor(status: number, code: string, message: string);
    status: number;
    /** The code of docs/api.md, or "" if something other than jobd answered. */
    code: string;
}
