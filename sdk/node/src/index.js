export { App, Task } from "./app.js";
export { Context } from "./context.js";
export { ApiError, PermanentError, RetryError, UnavailableError, WaitTimeoutError } from "./errors.js";

/** @typedef {import("./types.js").AppOptions} AppOptions */
/** @typedef {import("./types.js").Duration} Duration */
/** @typedef {import("./types.js").JobOptions} JobOptions */
/** @typedef {import("./types.js").Receipt} Receipt */
/** @typedef {import("./types.js").RedisClient} RedisClient */
/** @typedef {import("./types.js").Time} Time */
/** @typedef {import("./types.js").WorkOptions} WorkOptions */
/**
 * @template [Result=unknown]
 * @typedef {import("./types.js").ChildOutcome<Result>} ChildOutcome
 */
/**
 * @template [Payload=any], [Result=unknown]
 * @typedef {import("./types.js").Handler<Payload, Result>} Handler
 */
/**
 * @template [Result=unknown]
 * @typedef {import("./types.js").Job<Result>} Job
 */
