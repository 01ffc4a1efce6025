// The conformance app that test/sdk/README.md describes.
import { execFileSync } from "node:child_process";
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import { once } from "node:events";
import { createRequire } from "node:module";
import { setTimeout } from "node:timers/promises";
import { App, PermanentError, RetryError, UnavailableError, WaitTimeoutError } from "jobd";

const { APP_URL: url, APP_TOKEN: token, APP_REDIS, APP_PREFIX: prefix } = process.env;
const app = new App({ url, token });

let redisApp;
async function connect() {
  // Only require looks in NODE_PATH, which has Debian's packages.
  const redis = createRequire(import.meta.url)("redis").createClient({ url: `redis://${APP_REDIS}` });
  await redis.connect();
  return new App({ redis, prefix });
}
const via = (op) => (op.via === "api" ? app : (redisApp ??= connect()));

const mark = (ctx, text) => appendFileSync("marks", `${ctx.id} ${text}\n`);

async function gate(ctx, name) {
  mark(ctx, `gate ${name} ${process.pid}`);
  while (!existsSync(name)) await setTimeout(10);
}

const ocr = app.job("ocr", { queue: "ocr" }, (ctx, page) => {
  mark(ctx, "ocr");
  return `page ${page}`;
});

const echo = app.job("echo", { queue: "main" }, (ctx, payload) => payload);

app.job("import_pdf", { queue: "main" }, async (ctx, payload) => {
  const pages = await ctx.step("split", () => {
    mark(ctx, "split");
    return Array.from({ length: payload.pages }, (_, index) => index + 1);
  });
  await gate(ctx, "after-split");
  const texts = await ctx.children("ocr", pages.map((page) => ocr.job(page)));
  await ctx.step("index", () => mark(ctx, "index"));
  await gate(ctx, "after-index");
  const approval = await ctx.waitFor("approved", { timeout: "7d" });
  await ctx.sleep("cool-off", "50ms");
  return { text: texts.join(", "), approval };
});

const script = app.job("script", { queue: "main" }, async (ctx, payload) => {
  const values = [];
  for (const op of typeof payload === "string" ? JSON.parse(readFileSync(payload, "utf8")) : payload) {
    values.push((await operations[op.op](ctx, op)) ?? null);
  }
  return values;
});

function step(ctx, name, value) {
  return ctx.step(name, () => {
    mark(ctx, name);
    return value;
  });
}

function timedOut(error) {
  if (error instanceof WaitTimeoutError) return { timed_out: true };
  throw error;
}

function explode(message) {
  throw new Error(message);
}

function* echoes(count, options) {
  for (let payload = 0; payload < count; payload++) yield echo.job(payload, options);
}

const operations = {
  value: (ctx, op) => op.value,
  mark: (ctx, op) => mark(ctx, op.text),
  gate: (ctx, op) => gate(ctx, op.name),
  step: (ctx, op) => step(ctx, op.name, op.size ? "x".repeat(op.size) : op.value),
  steps: (ctx, op) => Promise.all(op.names.map((name) => step(ctx, name, name))),
  sleep: (ctx, op) => ctx.sleep(op.name, op.for),
  wait: (ctx, { signal, name, timeout }) => ctx.waitFor(signal, { name, timeout }).then((value) => ({ value }), timedOut),
  children: (ctx, { name, scripts, on_child_failure: onChildFailure, timeout }) =>
    ctx.children(name, scripts.map((payload) => script.job(payload)), { onChildFailure, timeout }).catch(timedOut),
  fan: (ctx, op) => ctx.children(op.name, echoes(op.count)),
  two_waits: (ctx) => Promise.all([ctx.waitFor("a"), ctx.waitFor("b")]),
  async swallow(ctx) {
    try {
      await ctx.waitFor("go");
    } catch {
      // The case is that this hides nothing.
    }
  },
  fail(ctx, { message, how, attempt = ctx.attempt }) {
    if (attempt !== ctx.attempt) return;
    if (how === "permanent") throw new PermanentError(message);
    if (how === "unavailable") throw new UnavailableError(message);
    if (how === "retry_after") throw new RetryError(message, { after: "1h" });
    explode(message);
  },
  not_json() {
    const cycle = {};
    return Object.assign(cycle, { cycle });
  },
  print(ctx, op) {
    console.log(op.text);
    execFileSync("echo", ['{"seq":1,"ok":tr'], { stdio: "inherit" });
  },
  log: (ctx, op) => ctx.log(op.text),
  progress: (ctx, op) => ctx.progress(op.share, op.note),
  async until_cancelled(ctx) {
    mark(ctx, "started");
    await once(ctx.abortSignal, "abort");
    mark(ctx, "stopped");
    ctx.abortSignal.throwIfAborted();
  },
  info: ({ id, ref, queue, type, key, attempt, meta }) => ({ id, ref, queue, type, key, attempt, meta }),
  async enqueue(ctx, op) {
    const producer = await via(op);
    const options = { queue: "out", key: op.key, priority: op.priority, delay: op.delay, then: op.then ? ocr.job(7) : undefined };
    await (op.count === 1 ? producer.enqueue(echo.job(0, options)) : producer.enqueueMany(echoes(op.count, options)));
  },
  signal: async (ctx, op) => (await via(op)).signal("main", op.id, op.signal, op.value),
};

app.work();
