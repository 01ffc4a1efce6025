// The worker that worker.test.mjs talks to.
import { execFileSync } from "node:child_process";
import { existsSync, writeSync } from "node:fs";
import { App } from "jobd";

const app = new App();
const queue = { queue: "q" };

app.job("echo", queue, (ctx, payload) => payload);
app.job("block", queue, (ctx, file) => {
  ctx.progress(0.5);
  while (!existsSync(file)) Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 5);
});
app.job("noise", queue, () => {
  writeSync(1, "from a descriptor, ");
  execFileSync("sh", ["-c", "cat; printf 'from a child'"], { stdio: "inherit" });
});
app.job("steps", queue, async (ctx) => {
  const steps = ["a", "b", "c"].map((name) => ctx.step(name, () => name));
  return [await steps[0], await steps[1], await steps[2]];
});
app.job("children", queue, (ctx) => ctx.children("all", []));

process.stdout.write("starting");
setInterval(() => {}, 1000);
app.work({ concurrency: 7, onExit: () => console.log("; leaving") });
