import { writeSync } from "node:fs";
import { Worker } from "node:worker_threads";

const CAPACITY = 1 << 16;
// The places in the shared header. UNCHANGING is there to sleep on.
const [LOCK, LENGTH, WATCHED, UNCHANGING] = [0, 1, 2, 3];
const HEADER_BYTES = 16;
const WATCH_MS = 10;

/**
 * Writes lines in batches, one for each turn of the event loop. A handler may block that loop, so the batch is
 * in shared memory, from which a second thread writes whatever has been waiting for WATCH_MS.
 */
export class Output {
  /** @type {number} */
  #fd;
  /** @type {Int32Array} */
  #header;
  /** @type {Buffer} */
  #batch;
  #scheduled = false;

  /**
   * @param {number} fd
   * @param {SharedArrayBuffer} shared
   */
  constructor(fd, shared) {
    this.#fd = fd;
    this.#header = new Int32Array(shared, 0, HEADER_BYTES / 4);
    this.#batch = Buffer.from(shared, HEADER_BYTES);
  }

  /**
   * @param {number} fd
   * @returns {Output}
   */
  static open(fd) {
    const shared = new SharedArrayBuffer(HEADER_BYTES + CAPACITY);
    /** @type {(error: unknown) => void} */
    const warn = (error) => process.emitWarning(`jobd writes each line by itself, since its thread did not start: ${error}`);
    try {
      // The application's flags and preloaded modules are not meant for this thread.
      const options = { workerData: { fd, shared }, execArgv: [], env: {} };
      new Worker(new URL("./watcher.js", import.meta.url), options).on("error", warn).unref();
    } catch (error) {
      warn(error);
    }
    return new Output(fd, shared);
  }

  /**
   * @param {string} line
   * @returns {void}
   */
  send(line) {
    const header = this.#header;
    const text = `${line}\n`;
    // A UTF-16 unit takes at most three bytes.
    const most = text.length * 3;
    this.#lock();
    try {
      if (header[LENGTH] + most > CAPACITY) this.#writeBatch();
      const first = header[LENGTH] === 0;
      if (most > CAPACITY) this.#write(Buffer.from(text));
      else header[LENGTH] += this.#batch.write(text, header[LENGTH]);
      if (!header[WATCHED]) this.#writeBatch();
      else if (first) Atomics.notify(header, LENGTH);
    } finally {
      this.#unlock();
    }
    if (this.#scheduled) return;
    this.#scheduled = true;
    setImmediate(() => {
      this.#scheduled = false;
      this.flush();
    });
  }

  /** @returns {void} */
  flush() {
    this.#lock();
    try {
      this.#writeBatch();
    } finally {
      this.#unlock();
    }
  }

  /**
   * The second thread's loop.
   * @returns {never}
   */
  watch() {
    Atomics.store(this.#header, WATCHED, 1);
    for (;;) {
      Atomics.wait(this.#header, LENGTH, 0);
      Atomics.wait(this.#header, UNCHANGING, 0, WATCH_MS);
      this.flush();
    }
  }

  /** @returns {void} */
  #writeBatch() {
    const length = this.#header[LENGTH];
    this.#header[LENGTH] = 0;
    if (length > 0) this.#write(this.#batch.subarray(0, length));
  }

  /**
   * Blocks while jobd is not reading, which keeps a handler from spawning faster than Redis stores.
   * @param {Buffer} bytes
   * @returns {void}
   */
  #write(bytes) {
    for (let written = 0; written < bytes.length; ) {
      try {
        written += writeSync(this.#fd, bytes, written);
      } catch (error) {
        const { code } = /** @type {NodeJS.ErrnoException} */ (error);
        // jobd is gone. The end of stdin follows, and ends the worker.
        if (code === "EPIPE") return;
        if (code !== "EAGAIN") throw error;
        Atomics.wait(this.#header, UNCHANGING, 0, 1);
      }
    }
  }

  /** @returns {void} */
  #lock() {
    // The holder is in a write, so it is rare to find the lock taken, and not worth a notification on each release.
    while (Atomics.compareExchange(this.#header, LOCK, 0, 1) !== 0) Atomics.wait(this.#header, LOCK, 1, 0.1);
  }

  /** @returns {void} */
  #unlock() {
    Atomics.store(this.#header, LOCK, 0);
  }
}
