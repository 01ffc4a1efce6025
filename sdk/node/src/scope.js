// Knows which job the running code belongs to, and files its prints under that job.
import { AsyncLocalStorage } from "node:async_hooks";

/** @type {AsyncLocalStorage<{run: import("./run.js").Run, step?: string}>} */
export const scope = new AsyncLocalStorage();

let capturing = false;

/**
 * From now on, what a running job writes to process.stdout or process.stderr goes to its log.
 * @param {NodeJS.WriteStream} stdout takes what other code writes to process.stdout
 * @returns {void}
 */
export function capturePrints(stdout) {
  if (capturing) return;
  capturing = true;
  divert(process.stdout, stdout.write.bind(stdout));
  divert(process.stderr, process.stderr.write.bind(process.stderr));
}

/**
 * @param {NodeJS.WriteStream} stream
 * @param {(chunk: any, ...rest: any[]) => boolean} otherwise
 * @returns {void}
 */
function divert(stream, otherwise) {
  /** @type {typeof otherwise} */
  stream.write = (chunk, ...rest) => {
    const run = scope.getStore()?.run;
    if (!run || run.answered) return otherwise(chunk, ...rest);
    run.print(Buffer.from(chunk, typeof rest[0] === "string" ? /** @type {BufferEncoding} */ (rest[0]) : undefined));
    const callback = rest.at(-1);
    if (typeof callback === "function") process.nextTick(callback);
    return true;
  };
}
