import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { fileURLToPath } from "node:url";

// Node would give the worker sockets. The cats give it pipes, as jobd does.
async function startWorker(t, command = 'cat | { "$0" "$1" 2>&1 >&3 | cat >&2; } 3>&1 | cat') {
  const child = spawn("sh", ["-c", command, process.execPath, fileURLToPath(new URL("worker.mjs", import.meta.url))]);
  t.after(() => child.stdin.end());
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const stderr = text(child.stderr);
  const line = async () => (await lines.next()).value;
  assert.equal(await line(), "starting");
  assert.equal(await line(), '{"ready":true,"protocol":2,"concurrency":7}');
  return {
    line,
    read: async () => JSON.parse(await line()),
    send: (...messages) => child.stdin.write(messages.map((message) => `${JSON.stringify(message)}\n`).join("")),
    stdin: child.stdin,
    stderr,
  };
}

test("a handler that blocks holds back neither its reports nor the answers before it", async (t) => {
  const worker = await startWorker(t);
  const folder = mkdtempSync(join(tmpdir(), "jobd-"));
  // Later rounds run after the second thread has started.
  for (let round = 0; round < 20; round++) {
    const file = join(folder, String(round));
    worker.send({ seq: 1, type: "echo", payload: round }, { seq: 2, type: "block", payload: file });
    const seen = [await worker.read(), await worker.read()];
    writeFileSync(file, "");
    assert.equal((await worker.read()).ok, true);
    assert.deepEqual(seen, [{ seq: 1, ok: true, result: round }, { seq: 2, progress: 0.5 }]);
  }
  rmSync(folder, { recursive: true });
});

test("child processes and native code cannot reach the protocol, and the end of stdin ends the worker", async (t) => {
  const worker = await startWorker(t);
  worker.send({ seq: 1, type: "noise" });
  assert.deepEqual(await worker.read(), { seq: 1, ok: true, result: null });
  worker.stdin.end();
  assert.equal(await worker.stderr, "from a descriptor, from a child; leaving\n");
});

test("lines of any size stay whole and in order, over sockets too", async (t) => {
  const worker = await startWorker(t, 'exec "$0" "$1"');
  const payloads = Array.from({ length: 300 }, (_, seq) => "€".repeat(seq % 100 ? seq : 300_000));
  worker.send(...payloads.map((payload, seq) => ({ seq, type: "echo", payload })));
  for (const [seq, result] of payloads.entries()) assert.deepEqual(await worker.read(), { seq, ok: true, result });
  worker.stdin.write('{"seq":1,"type":"echo","payload":[-9007199254740993,0.12345678901234568,1e300]}\n');
  assert.equal(await worker.line(), '{"seq":1,"ok":true,"result":[-9007199254740993,0.12345678901234568,1e+300]}');
});

test("one checkpoint is in flight, and a cancel keeps the steps that are done", async (t) => {
  const worker = await startWorker(t);
  const steps = async () => Object.keys((await worker.read()).state.done);
  worker.send({ seq: 1, type: "steps" });
  assert.deepEqual(await steps(), ["a"]);
  worker.send({ seq: 2, type: "echo" });
  assert.equal((await worker.read()).seq, 2);
  worker.send({ saved: 1 });
  assert.deepEqual(await steps(), ["a", "b", "c"]);
  worker.send({ cancel: 1 });
  const answer = await worker.read();
  assert.deepEqual([answer.ok, Object.keys(answer.state.done)], [false, ["a", "b", "c"]]);

  worker.send({ cancel: 1 }, { saved: 1 }, { seq: 3, type: "steps" });
  await steps();
  worker.stdin.end();
  assert.match((await worker.read()).error, /closed the worker's stdin/);
});

test("results that were left out fail the job if the app has no url", async (t) => {
  const worker = await startWorker(t);
  const state = { sdk: 1, done: {}, waiting: { name: "all", kind: "children" } };
  worker.send({ seq: 1, type: "children", state, resumed: { by: "children", succeeded: 20, failed: 0 } });
  const { permanent, error } = await worker.read();
  assert.equal(permanent, true);
  assert.match(error, /over 16 MiB.*url/);
});
