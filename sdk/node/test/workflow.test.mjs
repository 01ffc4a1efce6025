import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate } from "node:timers/promises";
import { App, PermanentError, WaitTimeoutError } from "jobd";
import { runJob } from "jobd/testing";

function runHandler(handler, options) {
  const app = new App();
  return runJob(app, app.job("job", { queue: "q" }, handler).job(), options);
}

async function assertDead(handler, error) {
  const run = await runHandler(handler, { maxAttempts: 2 });
  assert.equal(run.outcome, "dead");
  assert.match(run.error, error);
  return run;
}

test("a workflow runs with each step once, and is replayed after each wait", async () => {
  const app = new App();
  let splits = 0;
  const ocr = app.job("ocr", { queue: "ocr" }, (ctx, page) => `${ctx.key} ${page}`);
  const notify = app.job("notify", { queue: "mail" }, (ctx, payload) => payload.by);
  const importPdf = app.job("import_pdf", { queue: "imports" }, async (ctx) => {
    const pages = await ctx.step("split", () => [++splits, 2]);
    const texts = await ctx.children("ocr", pages.map((page) => ocr.job(page)));
    const { by } = await ctx.waitFor("approved", { timeout: "7d" });
    await ctx.sleep("cool-off", "1h");
    console.log("merging %d", texts.length);
    ctx.progress(2, "done");
    await ocr.enqueue(3);
    return { texts, by };
  });
  const job = importPdf.job({}, { key: "acme", meta: { traceparent: "00-1" }, then: notify.job() });
  const run = await runJob(app, job, { signals: { approved: [{ by: "ada" }] } });

  assert.deepEqual(run.result, { texts: ["acme 1", "acme 2"], by: "ada" });
  assert.deepEqual([run.runs, splits, run.steps], [4, 1, { split: [1, 2] }]);
  assert.deepEqual(run.logs, ["merging 2"]);
  assert.deepEqual(run.progress, [{ progress: 1, note: "done" }]);
  assert.deepEqual(run.enqueued, [{ queue: "ocr", type: "ocr", payload: 3, meta: { traceparent: "00-1" } }]);
  assert.deepEqual([run.children.length, run.stages[0].result], [2, "ada"]);
});

test("a step's value is the same in every run, whatever the handler does to it", async () => {
  const seen = [];
  await runHandler(async (ctx) => {
    const value = await ctx.step("__proto__", () => ({ at: new Date(0), big: 2n ** 64n, text: '":12345678901234567890', list: [] }));
    value.list.push(1);
    seen.push(value);
    await ctx.sleep("a", 1);
    await ctx.sleep("b", 1);
  });
  assert.deepEqual(seen, Array(3).fill({ at: "1970-01-01T00:00:00.000Z", big: 2n ** 64n, text: '":12345678901234567890', list: [1] }));
});

test("a timeout differs from a null value, in later runs too", async () => {
  const run = await runHandler(
    async (ctx) => {
      const first = await ctx.waitFor("go", { timeout: 1 });
      const second = await ctx.waitFor("go", { timeout: 1, name: "again" }).catch((error) => error instanceof WaitTimeoutError);
      await ctx.sleep("later", "1s");
      return [first, second];
    },
    { signals: { go: [null] } },
  );
  assert.deepEqual(run.result, [null, true]);
});

test("a wait that nothing ends fails the test", async () => {
  await assert.rejects(runHandler((ctx) => ctx.waitFor("go")), /wait for ever for the signal "go"/);
});

test("a failure waits for the other steps, and the retry does not repeat them", async () => {
  let slow = 0;
  const run = await runHandler(
    (ctx) =>
      Promise.all([
        ctx.step("slow", () => setImmediate(++slow)),
        ctx.step("flaky", () => assert.equal(ctx.attempt, 2)),
        ctx.sleep("nap", "1s"),
      ]),
    { maxAttempts: 2 },
  );
  assert.deepEqual([run.result, slow], [[1, null, null], 1]);
});

test("a wait that is not awaited still suspends the job", async () => {
  const run = await runHandler((ctx) => void ctx.sleep("nap", "1s"));
  assert.deepEqual([run.outcome, run.runs], ["succeeded", 2]);
});

test("a wait aborts the signal, so that the run can clean up", async () => {
  let aborts = 0;
  await runHandler((ctx) => {
    ctx.abortSignal.addEventListener("abort", () => aborts++);
    return ctx.sleep("nap", "1s");
  });
  assert.equal(aborts, 1);
});

test("a misuse fails the job for good, even if it is caught or never awaited", async () => {
  const twice = async (ctx) => {
    await ctx.step("a", () => 1);
    await ctx.step("a", () => 2).catch(() => {});
  };
  assert.equal((await assertDead(twice, /"a" is used twice/)).runs, 1);
  await assertDead((ctx) => void [ctx.sleep("a", 1), ctx.sleep("b", 1)], /two waits at once/);
  await assertDead((ctx) => ctx.step("outer", () => ctx.sleep("inner", 1)), /"inner" is inside the step "outer"/);
  await assertDead((ctx) => ctx.step("big", () => "é".repeat(600_000)), /1 MiB.*"big"/);
});

test("a value that JSON would lose fails the job", async () => {
  for (const value of [NaN, { deep: [new Map()] }, new Set(), [Promise.resolve()], () => {}]) {
    await assertDead(() => value, /result cannot be JSON/);
  }
});

test("children whose iterable throws never start", async () => {
  function* jobs() {
    for (let i = 0; i < 1500; i++) yield { payload: i };
    throw new Error("the listing broke");
  }
  const run = await assertDead((ctx) => ctx.children("all", jobs()).catch(() => {}), /the listing broke/);
  assert.deepEqual(run.children, []);
});

test("a child's failure ends its parent, or with continue is shown to it", async () => {
  const app = new App();
  const half = app.job("half", { queue: "q" }, (ctx, n) => {
    if (n % 2) throw new PermanentError("odd");
    return n / 2;
  });
  const parent = app.job("parent", { queue: "q" }, (ctx, onChildFailure) =>
    ctx.children("halves", [half.job(8, { then: half.job() }), half.job(1)], { onChildFailure }),
  );
  assert.match((await runJob(app, parent.job("fail"))).error, /1 of 2 children.*odd/);
  const { result } = await runJob(app, parent.job("continue"));
  assert.deepEqual([result[0], result[1].outcome], [{ outcome: "succeeded", result: 2 }, "dead"]);

  const sum = app.job("sum", { queue: "q" }, (ctx, [a, b]) => a + b);
  const joined = await runJob(app, half.job(8, { then: sum.job(undefined, { children: [half.job(), half.job(2)] }) }));
  assert.equal(joined.stages[0].result, 3);
});

test("an error keeps its message, stack and causes within what jobd stores", async () => {
  const { error } = await assertDead(function explode() {
    throw Object.assign(new Error(`first ${"x".repeat(9000)}`, { cause: new Error("the cause") }), { password: "hunter2" });
  }, /^Error: first [^]*Caused by: Error: the cause[^]*explode/);
  assert.ok(Buffer.byteLength(error) <= 4096 && !error.includes("hunter2"));
  assert.match(error.slice(-500), /\nError: first x+$/);
  assert.doesNotMatch(error, /src\/run\.js/);
});

test("prints are joined into lines, and long ones are split", async () => {
  const { logs } = await runHandler(() => {
    const bytes = Buffer.from("é\n");
    process.stdout.write(bytes.subarray(0, 1));
    process.stdout.write(bytes.subarray(1));
    console.error(`${"a".repeat(5000)}\n${"b".repeat(9000)}`);
    process.stdout.write("unfinished");
  });
  assert.deepEqual(logs, ["é", "a".repeat(5000), "b".repeat(8192), "b".repeat(808), "unfinished"]);
});
