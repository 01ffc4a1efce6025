/** The routes of docs/api.md that the library uses. */
export class Api {
    /**
     * @param {string | URL} url
     * @param {string | undefined} token
     */
    constructor(url: string | URL, token: string | undefined);
    /**
     * @param {string} queue
     * @param {string[]} entries
     * @returns {Promise<import("./types.js").Receipt[]>}
     */
    push(queue: string, entries: string[]): Promise<import("./types.js").Receipt[]>;
    /**
     * Reads the outcomes that were too large for the job line.
     * @param {string} queue
     * @param {string} ref
     * @returns {Promise<(import("./types.js").ChildOutcome & {cut?: boolean})[]>}
     */
    children(queue: string, ref: string): Promise<(import("./types.js").ChildOutcome & {
        cut?: boolean;
    })[]>;
    #private;
}
