/** The durable calls that a job has made, as its state holds them. Every error that it throws is permanent. */
export class Journal {
    /** @param {unknown} state */
    constructor(state: unknown);
    /**
     * Notes that the run has come to a call.
     * @param {Call} call
     * @returns {Ending | "waiting" | undefined} how it ended, or that the job last waited in it, or nothing if it is new
     */
    reach({ name, kind, signal }: Call): Ending | "waiting" | undefined;
    /**
     * Throws unless the run has come to the call that the job last waited in.
     * @param {string} instead what the run did
     * @returns {void}
     */
    checkResumed(instead: string): void;
    /**
     * Notes how the call that the job last waited in has ended.
     * @param {Ending} ending
     * @returns {void}
     */
    resume(ending: Ending): void;
    /**
     * @param {string} name
     * @param {string} value as JSON
     * @returns {string} the new state
     */
    addStep(name: string, value: string): string;
    /**
     * @param {Call} call
     * @returns {string} the state to store with a wait in this call
     */
    stateForWait(call: Call): string;
    #private;
}
export type Call = import("./types.js").Call;
export type Ending = import("./types.js").Ending;
