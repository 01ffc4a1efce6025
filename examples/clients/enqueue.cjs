const { createClient } = require("redis");

const client = createClient({ url: process.env.REDIS_URL ?? "redis://localhost:6379" });

/** @type {(queue: string, payload: unknown) => Promise<number>} */
const enqueue = (queue, payload) => client.lPush(`queue:${queue}`, JSON.stringify({ payload }));

client.connect().then(async () => {
  await enqueue("emails", { to: process.argv[2] });
  await client.quit();
});
