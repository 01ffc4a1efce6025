/// <reference types="node" resolution-mode="require"/>
/**
 * From now on, what a running job writes to process.stdout or process.stderr goes to its log.
 * @param {NodeJS.WriteStream} stdout takes what other code writes to process.stdout
 * @returns {void}
 */
export function capturePrints(stdout: NodeJS.WriteStream): void;
/** @type {AsyncLocalStorage<{run: import("./run.js").Run, step?: string}>} */
export const scope: AsyncLocalStorage<{
    run: import("./run.js").Run;
    step?: string;
}>;
import { AsyncLocalStorage } from "async_hooks";
