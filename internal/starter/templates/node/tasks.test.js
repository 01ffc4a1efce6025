import assert from "node:assert/strict";
import { test } from "node:test";

import { runJob } from "jobd/testing";

import { app, welcome } from "./tasks.js";

// The whole workflow runs here, with no Redis, no jobd and no waiting.
test("welcome greets each guest", async () => {
  const run = await runJob(app, welcome.job({ names: ["Ada", "Grace"] }));
  assert.equal(run.error, undefined);
  assert.equal(run.result, "Hello, Ada! Hello, Grace!");
  assert.deepEqual(Object.keys(run.steps), ["invite"]);
});
