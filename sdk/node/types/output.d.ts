/**
 * Writes lines in batches, one for each turn of the event loop. A handler may block that loop, so the batch is
 * in shared memory, from which a second thread writes whatever has been waiting for WATCH_MS.
 */
export class Output {
    /**
     * @param {number} fd
     * @returns {Output}
     */
    static open(fd: number): Output;
    /**
     * @param {number} fd
     * @param {SharedArrayBuffer} shared
     */
    constructor(fd: number, shared: SharedArrayBuffer);
    /**
     * @param {string} line
     * @returns {void}
     */
    send(line: string): void;
    /** @returns {void} */
    flush(): void;
    /**
     * The second thread's loop.
     * @returns {never}
     */
    watch(): never;
    #private;
}
