// A no-op worker for the benchmark, with no library. It answers one job at a time.
import { createInterface } from "node:readline";

createInterface({ input: process.stdin }).on("line", (line) => {
  console.log(JSON.stringify({ seq: JSON.parse(line).seq, ok: true }));
});
console.log(JSON.stringify({ ready: true }));
