/**
 * Runs a job with its children and stages in this process, with no Redis, no jobd and no waiting.
 * It rejects if a job would wait for ever.
 * @template Result
 * @param {import("./app.js").App} app
 * @param {import("./types.js").Job<Result>} job
 * @param {TestOptions} [options]
 * @returns {Promise<TestRun<Result>>}
 */
export function runJob<Result>(app: import("./app.js").App, job: import("./types.js").Job<Result>, options?: import("./types.js").TestOptions | undefined): Promise<import("./types.js").TestRun<Result>>;
export type TestOptions = import("./types.js").TestOptions;
export type TestRun<Result = unknown> = import("./types.js").TestRun<Result>;
export type Entry = Record<string, any>;
