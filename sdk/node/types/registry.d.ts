/** @typedef {import("./types.js").Handler} Handler */
/** An app's handlers, by type and by queue. */
export class Registry {
    /** @param {import("./api.js").Api | undefined} api where the handlers read results that are too large for a job line */
    constructor(api: import("./api.js").Api | undefined);
    api: import("./api.js").Api | undefined;
    /**
     * @param {string} type
     * @param {string} queue
     * @param {Handler} handler
     * @returns {void}
     */
    add(type: string, queue: string, handler: Handler): void;
    /**
     * Its error is an ordinary one, so that the job is retried: a deploy may bring the handler.
     * @param {import("./types.js").JobLine} job
     * @returns {Handler}
     */
    find({ type, queue }: import("./types.js").JobLine): Handler;
    #private;
}
export type Handler = import("./types.js").Handler;
