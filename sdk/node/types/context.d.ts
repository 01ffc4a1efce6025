/** A handler's job, and what it can do with it. */
export class Context {
    /** @param {any} run is the library's own, and so is left out of the declarations */
    constructor(run: any);
    /** @readonly */
    readonly id: string;
    /**
     * The same in every run of the job, so it serves as an idempotency key.
     * @readonly
     */
    readonly ref: string;
    /** @readonly */
    readonly queue: string;
    /** @readonly */
    readonly type: string;
    /** @readonly */
    readonly key: string;
    /**
     * Counts from 1. A wait spends none.
     * @readonly
     */
    readonly attempt: number;
    /**
     * Whether a handler may have had this run before.
     * @readonly
     */
    readonly repeat: boolean;
    /**
     * Has `traceparent` if the job is traced.
     * @readonly
     */
    readonly meta: Record<string, string>;
    /**
     * Why the job runs, if it has waited. A job that was enqueued with `children` finds their outcomes here.
     * @readonly
     */
    readonly resumed: import("./types.js").Resumed | undefined;
    /**
     * Aborts when the job is to stop: on a cancel, a timeout or a shutdown, and when a wait ends the run.
     * @returns {AbortSignal}
     */
    get abortSignal(): AbortSignal;
    /**
     * Shows how much of the work is done.
     * @param {number} share from 0 to 1
     * @param {string} [note]
     * @returns {void}
     */
    progress(share: number, note?: string | undefined): void;
    /**
     * Writes to jobd's log under this job. It formats as console.log does.
     * @param {...unknown} values
     * @returns {void}
     */
    log(...values: unknown[]): void;
    /**
     * Does the work and saves its value. Later runs of the job get that value instead. Both get it as JSON gives it back.
     * @template T
     * @param {string} name
     * @param {() => T | PromiseLike<T>} work
     * @returns {Promise<T>}
     */
    step<T>(name: string, work: () => T | PromiseLike<T>): Promise<T>;
    /**
     * Suspends the job for a time. The handler then runs again from the top.
     * @param {string} name
     * @param {Duration} duration
     * @param {{hold?: "queue" | "key"}} [options] with `hold`, no other job of the queue or the key starts meanwhile
     * @returns {Promise<void>}
     */
    sleep(name: string, duration: Duration, options?: {
        hold?: "queue" | "key" | undefined;
    } | undefined): Promise<void>;
    /**
     * Suspends the job until it gets a signal, and returns the signal's value. After `timeout` it throws a WaitTimeoutError.
     * @template [Value=unknown]
     * @param {string} signal
     * @param {{timeout?: Duration, name?: string}} [options] `name` tells several waits for one signal apart
     * @returns {Promise<Value>}
     */
    waitFor<Value = unknown>(signal: string, options?: {
        timeout?: import("./types.js").Duration | undefined;
        name?: string | undefined;
    } | undefined): Promise<Value>;
    /**
     * Suspends the job until these children have ended, and returns their results in order, or their outcomes with
     * `onChildFailure: "continue"`. After `timeout` it throws a WaitTimeoutError.
     * @template Result
     * @template {"fail" | "continue"} [Policy="fail"]
     * @param {string} name
     * @param {import("./types.js").Many<import("./types.js").Job<Result>>} jobs
     * @param {{onChildFailure?: Policy, timeout?: Duration}} [options]
     * @returns {Promise<Policy extends "continue" ? import("./types.js").ChildOutcome<Result>[] : Result[]>}
     */
    children<Result, Policy extends "fail" | "continue" = "fail">(name: string, jobs: import("./types.js").Many<import("./types.js").Job<Result>>, options?: {
        onChildFailure?: Policy | undefined;
        timeout?: import("./types.js").Duration | undefined;
    } | undefined): Promise<Policy extends "continue" ? import("./types.js").ChildOutcome<Result>[] : Result[]>;
    #private;
}
export type Duration = import("./types.js").Duration;
