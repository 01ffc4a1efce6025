// A no-op worker for the benchmark. With the argument "async", its handler is an async function.
import process from "node:process";

import { App } from "../../sdk/node/src/index.js";

const app = new App();
app.job("rest", { queue: "bench" }, process.argv[2] === "async" ? async () => {} : () => {});
app.work();
