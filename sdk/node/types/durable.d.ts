/**
 * A value that cannot be JSON fails the job for good, since a retry would only repeat the work.
 * @param {unknown} value
 * @param {string} what
 * @returns {string}
 */
export function toJson(value: unknown, what: string): string;
/** The steps and the wait of one run. A plain job never makes one of these. */
export class Durable {
    /** @param {import("./run.js").Run} run */
    constructor(run: import("./run.js").Run);
    /** How many calls are at work. The run does not answer before they have ended. */
    busy: number;
    /** @type {{call: Call, wait: object} | undefined} */
    pending: {
        call: Call;
        wait: object;
    } | undefined;
    journal: Journal;
    checkpoints: Checkpoints;
    /**
     * @param {string} name
     * @param {() => unknown} work
     * @returns {Promise<any>}
     */
    step(name: string, work: () => unknown): Promise<any>;
    /**
     * Returns the value of a wait that is over, or else suspends the job.
     * @param {Call} call
     * @param {{for?: number | string, on_child_failure?: string, [member: string]: unknown}} wait
     * @param {import("./types.js").Many<import("./types.js").Job>} [children]
     * @returns {Promise<any>}
     */
    wait(call: Call, wait: {
        [member: string]: unknown;
        for?: string | number | undefined;
        on_child_failure?: string | undefined;
    }, children?: import("./types.js").Many<import("./types.js").Job<any>> | undefined): Promise<any>;
    #private;
}
export type Call = import("./types.js").Call;
export type Ending = import("./types.js").Ending;
import { Journal } from "./journal.js";
import { Checkpoints } from "./checkpoints.js";
