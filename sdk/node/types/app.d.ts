/** @typedef {import("./types.js").Job} Job */
/** @typedef {import("./types.js").JobOptions} JobOptions */
/** @typedef {import("./types.js").Name} Name */
/** @typedef {import("./types.js").Receipt} Receipt */
/**
 * Lets the test mode find an app's handlers without making them part of the app's interface.
 * @type {WeakMap<App, Registry>}
 */
export const registries: WeakMap<App, Registry>;
/** An application's handlers, and its way to enqueue. */
export class App {
    /** @param {import("./types.js").AppOptions} [options] */
    constructor(options?: import("./types.js").AppOptions | undefined);
    /**
     * Registers the handler of the jobs of a type.
     * @template [Payload=any], [Result=unknown]
     * @param {string} type
     * @param {JobOptions & {queue: string}} options the queue, and defaults for the jobs that the task makes
     * @param {import("./types.js").Handler<Payload, Result>} handler
     * @returns {Task<Payload, Result>}
     */
    job<Payload = any, Result = unknown>(type: string, options: import("./types.js").JobOptions & {
        queue: string;
    }, handler: import("./types.js").Handler<Payload, Result>): Task<Payload, Result>;
    /**
     * Enqueues a job for any queue, whoever handles it.
     * @param {Job} job
     * @returns {Promise<Receipt>}
     */
    enqueue(job: Job): Promise<Receipt>;
    /**
     * Enqueues jobs in chunks of up to 1,000. If it fails, the chunks before have been stored.
     * @param {import("./types.js").Many<Job>} jobs
     * @returns {Promise<number>} how many were sent
     */
    enqueueMany(jobs: import("./types.js").Many<Job>): Promise<number>;
    /**
     * Resumes the jobs of a queue that have this id or ref and wait for this signal.
     * @param {string} queue
     * @param {Name} id
     * @param {string} signal
     * @param {unknown} [value]
     * @returns {Promise<void>}
     */
    signal(queue: string, id: Name, signal: string, value?: unknown): Promise<void>;
    /**
     * Makes this process a worker: it takes over stdin and stdout, runs the jobs that jobd sends, and exits when jobd has no more.
     * @param {import("./types.js").WorkOptions} [options]
     * @returns {void}
     */
    work(options?: import("./types.js").WorkOptions | undefined): void;
    #private;
}
/**
 * Makes and enqueues the jobs of one type. `app.job` returns it.
 * @template [Payload=any], [Result=unknown]
 */
export class Task<Payload = any, Result = unknown> {
    /**
     * @param {App} app
     * @param {string} type
     * @param {JobOptions & {queue: string}} defaults
     */
    constructor(app: App, type: string, defaults: JobOptions & {
        queue: string;
    });
    /** @readonly */
    readonly type: string;
    /** @readonly */
    readonly queue: string;
    /**
     * Makes a job, to use as a child or a stage or to enqueue later. A stage without a payload gets the result before it.
     * @param {Payload} [payload]
     * @param {JobOptions} [options]
     * @returns {import("./types.js").Job<Result>}
     */
    job(payload?: Payload | undefined, options?: import("./types.js").JobOptions | undefined): import("./types.js").Job<Result>;
    /**
     * @param {Payload} [payload]
     * @param {JobOptions} [options]
     * @returns {Promise<Receipt>}
     */
    enqueue(payload?: Payload | undefined, options?: import("./types.js").JobOptions | undefined): Promise<Receipt>;
    /**
     * Enqueues a job for each payload, as `app.enqueueMany` does.
     * @param {import("./types.js").Many<Payload>} payloads
     * @param {JobOptions} [options]
     * @returns {Promise<number>}
     */
    enqueueMany(payloads: import("./types.js").Many<Payload>, options?: import("./types.js").JobOptions | undefined): Promise<number>;
    /**
     * Resumes the jobs in this task's queue that have this id or ref and wait for this signal.
     * @param {Name} id
     * @param {string} signal
     * @param {unknown} [value]
     * @returns {Promise<void>}
     */
    signal(id: Name, signal: string, value?: unknown): Promise<void>;
    #private;
}
export type Job = import("./types.js").Job;
export type JobOptions = import("./types.js").JobOptions;
export type Name = import("./types.js").Name;
export type Receipt = import("./types.js").Receipt;
import { Registry } from "./registry.js";
