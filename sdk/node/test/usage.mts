// Never run: the type checker reads it, to check the declarations as a TypeScript project sees them.
import { App, type ChildOutcome, type Context, type Job } from "jobd";
import { runJob } from "jobd/testing";
import { createClient } from "redis";

const app = new App({ redis: createClient(), prefix: "shop:" });

const ocr = app.job("ocr", { queue: "ocr" }, async (_: Context, page: number) => `page ${page}`);

const importPdf = app.job("import_pdf", { queue: "imports", maxAttempts: 3 }, async (ctx, payload: { url: string }) => {
  const pages: number[] = await ctx.step("split", async () => [payload.url.length]);
  const jobs: Job<string>[] = pages.map((page) => ocr.job(page));
  const texts: string[] = await ctx.children("ocr", jobs);
  const outcomes: ChildOutcome<string>[] = await ctx.children("again", jobs, { onChildFailure: "continue" });
  // @ts-expect-error The results are strings.
  const numbers: number[] = await ctx.children("wrong", pages.map((page) => ocr.job(page)));
  const { by } = await ctx.waitFor<{ by: string }>("approved", { timeout: "7d" });
  await fetch(payload.url, { signal: ctx.abortSignal });
  return { texts, outcomes, numbers, by };
});

await importPdf.enqueue({ url: "" }, { key: "acme", runAt: new Date(), then: ocr.job() });
// @ts-expect-error The payload is a number.
await ocr.enqueue("1");
// @ts-expect-error Fields are in camel case.
await ocr.enqueue(1, { max_attempts: 1 });

const { result } = await runJob(app, importPdf.job({ url: "" }));
export const approver: string | undefined = result?.by;
