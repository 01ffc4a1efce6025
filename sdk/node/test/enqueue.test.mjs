import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { test } from "node:test";
import { ApiError, App } from "jobd";

// These have the shapes of the two clients. The conformance suite uses a real one.
const clients = {
  "node-redis": (pushes) => ({ lPush: async (key, entries) => pushes.push({ key, entries }) }),
  ioredis: (pushes) => ({ lpush: async (key, ...entries) => pushes.push({ key, entries }) }),
};

for (const [name, client] of Object.entries(clients)) {
  test(`${name} gets a job in jobd's format`, async () => {
    const pushes = [];
    const app = new App({ redis: client(pushes), prefix: "shop:" });
    const mail = app.job("mail", { queue: "emails", maxAttempts: 3 }, () => {});
    const receipt = await mail.enqueue(2n ** 64n, { id: 7, delay: 1500, expiresAt: new Date(0), then: [{ uniqueFor: "1d" }] });
    assert.deepEqual(receipt, { queue: "emails", id: "7" });
    const entry =
      '{"max_attempts":3,"id":"7","delay":1.5,"expires_at":"1970-01-01T00:00:00.000Z","then":[{"unique_for":"1d"}],' +
      '"type":"mail","payload":18446744073709551616}';
    assert.deepEqual(pushes, [{ key: "shop:queue:emails", entries: [entry] }]);
  });
}

test("many jobs go in chunks that are bounded in number and in size", async () => {
  const pushes = [];
  const task = new App({ redis: clients.ioredis(pushes) }).job("t", { queue: "q" }, () => {});
  assert.equal(await task.enqueueMany(Array(2001).keys()), 2001);
  await task.enqueueMany(Array(3).fill("x".repeat(400_000)));
  assert.deepEqual(pushes.map(({ entries }) => entries.length), [1000, 1000, 1, 2, 1]);
});

test("a bad job is refused before it is pushed", async () => {
  const pushes = [];
  const app = new App({ redis: clients.ioredis(pushes) });
  for (const [job, error] of [
    [{ payload: 1 }, /needs a queue/],
    [{ queue: "a:b" }, /queue must be/],
    [{ queue: "q", to: "ada" }, /no field "to"/],
    [{ queue: "q", delay: "30" }, /delay must be milliseconds or/],
    [{ queue: "q", runAt: "2030-01-02T15:04:05" }, /with a zone/],
    [{ queue: "q", children: [{ priority: 101 }] }, /-100 to 100/],
    [{ queue: "q", then: app.job("t", { queue: "q" }, () => {}) }, /task\.job\(payload\)/],
    [{ queue: "q", signal: "go" }, /needs the id/],
    [{ queue: "q", payload: "x".repeat(16 << 20) }, /16 MiB/],
  ]) {
    await assert.rejects(app.enqueue(job), error);
  }
  assert.deepEqual(pushes, []);
});

test("a bad app is refused", async () => {
  assert.throws(() => new App({ redis: Promise.resolve() }), /await it/);
  assert.throws(() => new App({ url: "127.0.0.1:7480", token: "t" }), /url must be/);
  assert.throws(() => new App({ url: "http://127.0.0.1:7480" }), /needs jobd's token/);
  assert.throws(() => new App({ client: {} }), /no option "client"/);
  await assert.rejects(new App().enqueue({ queue: "q" }), /cannot enqueue/);
});

test("the API's answers become receipts and errors", async (t) => {
  const answers = [
    [200, '{"id":"a","ref":"r","outcome":"duplicate","duplicate_of":"first"}'],
    [401, '{"code":"unauthorized","error":"wrong token"}'],
    [302, "moved"],
  ];
  const server = createServer((request, response) => {
    assert.deepEqual([request.url, request.headers.authorization], ["/sub/api/v1/queues/q/jobs", "Bearer secret"]);
    const [status, body] = answers.shift();
    response.writeHead(status, { Connection: "close", Location: "/" }).end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  const app = new App({ url: `http://127.0.0.1:${server.address().port}/sub/`, token: "secret\n" });

  assert.deepEqual(await app.enqueue({ queue: "q" }), { queue: "q", id: "a", ref: "r", duplicateOf: "first" });
  await assert.rejects(app.enqueue({ queue: "q" }), (error) => error instanceof ApiError && error.code === "unauthorized");
  await assert.rejects(app.enqueue({ queue: "q" }), { status: 302 });
});

test("enqueues share a connection, and none is sent twice", async (t) => {
  const sockets = [];
  const server = createServer((request, response) => {
    sockets.push(request.socket);
    if (sockets.length === 3) return request.socket.destroy();
    if (sockets.length === 4) return response.write("{", () => request.socket.destroy());
    request.resume().on("end", () => response.end('{"id":"é","ref":"r"}'));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  const app = new App({ url: `http://127.0.0.1:${server.address().port}`, token: "secret" });

  for (let n = 0; n < 2; n++) assert.equal((await app.enqueue({ queue: "q" })).id, "é");
  for (let n = 0; n < 2; n++) await assert.rejects(app.enqueue({ queue: "q" }), /did not answer/);
  assert.deepEqual([sockets.length, new Set(sockets).size], [4, 2]);
});

test("require gives the same library", { skip: !process.features.require_module }, () => {
  assert.equal(createRequire(import.meta.url)("jobd").App, App);
});
