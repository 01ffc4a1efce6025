// Moves the protocol off the descriptors 0 and 1, where child processes and native code would read and write too.
import { closeSync, fstatSync, openSync } from "node:fs";
import { Socket } from "node:net";

/** @returns {{input: NodeJS.ReadableStream, output: number}} */
export function takeStdio() {
  const input = move(0, "/dev/null", "r");
  const output = move(1, "/dev/fd/2", "a");
  return { input: input === 0 ? process.stdin : new Socket({ fd: input, readable: true, writable: false }), output };
}

/**
 * Gives a pipe a new descriptor, and opens a file under its old one. Node has no dup2, but a file gets the lowest free number.
 * @param {number} fd
 * @param {string} path
 * @param {string} flags
 * @returns {number} the pipe's descriptor, which is the old one if it cannot be moved
 */
function move(fd, path, flags) {
  let moved;
  try {
    if (!fstatSync(fd).isFIFO()) return fd;
    closeSync(openSync(path, flags));
    moved = openSync(`/dev/fd/${fd}`, flags);
  } catch {
    // There is no /dev/fd, or the pipe belongs to another user. The protocol still works where it is.
    return fd;
  }
  closeSync(fd);
  // Another thread, such as one that looks up a host, may take the number for a moment.
  for (const deadline = Date.now() + 1000; Date.now() < deadline; ) {
    const opened = openSync(path, flags);
    if (opened === fd) return moved;
    closeSync(opened);
  }
  throw new Error(`another thread took the descriptor ${fd} while the worker started: call app.work() before opening files`);
}
