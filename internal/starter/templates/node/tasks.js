import { App } from "jobd";

// To enqueue from code as well, pass {redis: client} or {url, token}.
export const app = new App();

// A plain job. An error would make jobd retry it.
export const greet = app.job("greet", { queue: "default" }, (_ctx, /** @type {{name: string}} */ { name }) => `Hello, ${name}!`);

// A workflow. After each wait the function runs again from the top, and the calls that have finished return what was stored.
export const welcome = app.job("welcome", { queue: "default" }, async (ctx, /** @type {{names: string[]}} */ { names }) => {
  const guests = await ctx.step("invite", () => {
    ctx.log(`inviting ${names.length} guests`);
    return names.map((name) => ({ name }));
  });
  const greetings = await ctx.children("greet", guests.map((guest) => greet.job(guest)));
  await ctx.sleep("pause", "1s");
  return greetings.join(" ");
});
