/** Stores jobs through a Redis client or the API. */
export class Producer {
    /** @param {import("./types.js").AppOptions} options */
    constructor(options: import("./types.js").AppOptions);
    api: Api | undefined;
    /**
     * @param {Job} job
     * @returns {Promise<Receipt>}
     */
    one(job: Job): Promise<Receipt>;
    /**
     * @param {import("./types.js").Many<Job>} jobs
     * @returns {Promise<number>}
     */
    many(jobs: import("./types.js").Many<Job>): Promise<number>;
    #private;
}
export type Job = import("./types.js").Job;
export type Receipt = import("./types.js").Receipt;
import { Api } from "./api.js";
