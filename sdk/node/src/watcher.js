// The thread that writes a worker's lines while a handler blocks the event loop.
import { workerData } from "node:worker_threads";
import { Output } from "./output.js";

new Output(workerData.fd, workerData.shared).watch();
