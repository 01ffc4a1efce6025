// A jobd worker that counts words, many jobs at a time. In jobd.yaml: process: [node, worker.mjs]
/** @type {(payload: {text: string}) => Promise<{words: number}>} */
const handle = async (payload) => ({ words: payload.text.match(/\S+/g)?.length ?? 0 });

/** @type {(line: string) => Promise<void>} */
async function answer(line) {
  const { seq, payload } = JSON.parse(line);
  try {
    console.log(JSON.stringify({ seq, ok: true, result: await handle(payload) }));
  } catch (error) {
    console.log(JSON.stringify({ seq, ok: false, error: String(error) }));
  }
}

// Not readline: some versions also split at U+2028, which a JSON string may hold.
let rest = "";
process.stdin.setEncoding("utf8").on("data", (/** @type {string} */ chunk) => {
  const lines = chunk.split("\n");
  lines[0] = rest + lines[0];
  rest = lines.pop() ?? "";
  lines.forEach(answer);
});
console.log(JSON.stringify({ ready: true }));
