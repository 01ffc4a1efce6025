// Requests go through node:http, which costs a fraction of what fetch does.

const PATIENCE_MS = 60_000;
// Servers and proxies wait longer before they close a connection, so none closes as it is being used.
const IDLE_MS = 4000;

/** @type {Record<string, import("node:http").Agent>} */
const agents = {};
/** @type {Record<string, any>} */
const modules = {};

/**
 * Sends a POST or, without a body, a GET. It follows no redirect, which would turn a POST into a GET that stores nothing.
 * @param {string} url
 * @param {Record<string, string>} headers
 * @param {string} [body]
 * @returns {Promise<{status: number, statusText: string, text: string}>}
 */
export async function send(url, headers, body) {
  const address = new URL(url);
  const scheme = address.protocol;
  // Most workers never make a request, and so need not load these.
  const http = (modules[scheme] ??= (await (scheme === "https:" ? import("node:https") : import("node:http"))).default);
  // The global agent may have a proxy. In Node 18 it keeps no connection open.
  const isNode18 = http.globalAgent.constructor === http.Agent && !http.globalAgent.keepAlive;
  const agent = isNode18 ? (agents[scheme] ??= new http.Agent({ keepAlive: true, timeout: IDLE_MS })) : undefined;

  return new Promise((resolve, reject) => {
    /** @type {import("node:http").ClientRequest} */
    const request = http.request(address, { method: body === undefined ? "GET" : "POST", headers, agent });
    const timer = setTimeout(() => request.destroy(new Error(`no answer within ${PATIENCE_MS / 1000} s`)), PATIENCE_MS);
    request.on("close", () => clearTimeout(timer));
    request.on("error", reject);
    request.on("response", (response) => {
      let text = "";
      response.setEncoding("utf8");
      response.on("data", (part) => (text += part));
      response.on("error", reject);
      response.on("end", () => resolve({ status: response.statusCode ?? 0, statusText: response.statusMessage ?? "", text }));
    });
    request.end(body);
  });
}
