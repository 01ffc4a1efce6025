/** One call of a handler, from its job line to its answer. */
export class Run {
    /**
     * @param {import("./types.js").JobLine} job
     * @param {import("./types.js").Host} host
     */
    constructor(job: import("./types.js").JobLine, host: import("./types.js").Host);
    answered: boolean;
    /**
     * An error that decides the run, whatever the handler does afterwards.
     * @type {{error: unknown} | undefined}
     */
    fault: {
        error: unknown;
    } | undefined;
    /** @type {Error | undefined} */
    cancelled: Error | undefined;
    /** @type {import("./api.js").Api | undefined} */
    api: import("./api.js").Api | undefined;
    job: import("./types.js").JobLine;
    host: import("./types.js").Host;
    /** @returns {Durable} */
    get durable(): Durable;
    /**
     * Whether it is too late for another durable call.
     * @returns {boolean}
     */
    get over(): boolean;
    /**
     * It is made on first use, since it costs more than the rest of a plain job.
     * @returns {AbortSignal}
     */
    get abortSignal(): AbortSignal;
    /**
     * @param {import("./registry.js").Registry} registry
     * @returns {void}
     */
    start(registry: import("./registry.js").Registry): void;
    /**
     * @param {unknown} error
     * @returns {unknown} the same, to throw
     */
    fail(error: unknown): unknown;
    /**
     * @param {string} members of a line about this run
     * @returns {void}
     */
    send(members: string): void;
    /**
     * @param {string} text
     * @returns {void}
     */
    log(text: string): void;
    /**
     * Logs the whole lines of a print as one entry, and keeps the rest for the next.
     * @param {Buffer} bytes
     * @returns {void}
     */
    print(bytes: Buffer): void;
    /** @returns {void} */
    saved(): void;
    /** @returns {void} */
    cancel(): void;
    /**
     * Tells the run that jobd sends no more lines.
     * @returns {void}
     */
    disconnect(): void;
    /**
     * Answers once the handler has ended or waits, and none of its steps is still at work.
     * @returns {void}
     */
    answerIfDone(): void;
    #private;
}
import { Durable } from "./durable.js";
