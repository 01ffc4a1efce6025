/**
 * @param {unknown} job
 * @returns {Record<string, any>}
 */
export function toEntry(job: unknown): Record<string, any>;
/**
 * Encodes any number of jobs in chunks of a bounded size, reading no further ahead than one chunk.
 * @template {{text: string}} Encoded
 * @param {import("./types.js").Many<Job>} jobs
 * @param {(job: Job) => Encoded} encode
 * @returns {AsyncGenerator<Encoded[]>}
 */
export function chunks<Encoded extends {
    text: string;
}>(jobs: import("./types.js").Many<Job>, encode: (job: Job) => Encoded): AsyncGenerator<Encoded[], any, any>;
export const childFailure: (value: unknown, what: string) => string;
export type Job = import("./types.js").Job;
