// The test mode. It plays jobd's part in the protocol, so handlers run through the same code as in a worker.
import { registries } from "./app.js";
import { toEntry } from "./entry.js";
import { parse, stringify } from "./json.js";
import { Run } from "./run.js";
import { capturePrints } from "./scope.js";
import { checkOptions, invalid, wholeNumber } from "./values.js";

/** @typedef {import("./types.js").TestOptions} TestOptions */
/**
 * @template [Result=unknown]
 * @typedef {import("./types.js").TestRun<Result>} TestRun
 */
/** @typedef {Record<string, any>} Entry */

// A handler that polls in a loop would otherwise never end, since its sleeps take no time.
const MOST_RUNS = 10_000;

/**
 * Runs a job with its children and stages in this process, with no Redis, no jobd and no waiting.
 * It rejects if a job would wait for ever.
 * @template Result
 * @param {import("./app.js").App} app
 * @param {import("./types.js").Job<Result>} job
 * @param {TestOptions} [options]
 * @returns {Promise<TestRun<Result>>}
 */
export async function runJob(app, job, options = {}) {
  const registry = registries.get(app);
  if (!registry) throw invalid("the first argument of runJob", "an App", app);
  checkOptions(options, "runJob", ["signals", "maxAttempts"]);
  capturePrints(process.stdout);
  const entry = { queue: "default", ...parse(stringify(toEntry(job))) };
  return /** @type {TestRun<Result>} */ (await new Simulation(registry, options).job(entry));
}

class Simulation {
  /** @type {import("./registry.js").Registry} */
  #registry;
  /** @type {number} */
  #maxAttempts;
  /**
   * The signals that no wait has taken yet. Those of the test have no id, and suit any job.
   * @type {Entry[]}
   */
  #signals = [];
  #refs = 0;

  /**
   * @param {import("./registry.js").Registry} registry
   * @param {TestOptions} options
   */
  constructor(registry, { signals = {}, maxAttempts = 1 }) {
    this.#registry = registry;
    this.#maxAttempts = wholeNumber(1)(maxAttempts, "maxAttempts");
    for (const [signal, values] of Object.entries(signals)) {
      if (!Array.isArray(values)) throw invalid(`the signal "${signal}"`, "an array with a value for each wait", values);
      for (const payload of values) this.#signals.push({ signal, payload });
    }
  }

  /**
   * @param {Entry} entry
   * @returns {Promise<TestRun>}
   */
  async job(entry) {
    const { queue, type = "", key = "", meta = {} } = entry;
    const payload = entry.payload ?? entry.previous ?? null;
    const ref = `test-${++this.#refs}`;
    /** @type {import("./types.js").JobLine} */
    const line = { seq: 1, id: entry.id ?? ref, ref, queue, type, key, attempt: 1, meta, payload };
    /** @type {TestRun} */
    const report = { queue, type, outcome: "dead", runs: 0, steps: {}, logs: [], progress: [], enqueued: [], children: [], stages: [] };
    if (entry.signal) {
      this.#signals.push(entry);
      return { ...report, outcome: "succeeded", result: null };
    }
    if (entry.children) {
      // The children of a stage get the result before it, unless the stage has a payload of its own.
      const resumed = await this.#children(entry, entry.children, entry.on_child_failure, report, entry.previous);
      line.resumed = resumed;
      line.payload = entry.payload ?? resumed.results.map(({ result }) => result ?? null);
    }
    while (report.error === undefined && report.outcome === "dead") {
      if (++report.runs > MOST_RUNS) throw new Error(`the job "${type}" has not ended after ${MOST_RUNS} runs`);
      const { answer, spawned } = await this.#run(line, report);
      if (answer.wait) {
        line.repeat = undefined;
        line.resumed = answer.wait.children
          ? await this.#children(entry, spawned, answer.wait.on_child_failure, report)
          : this.#resume(answer.wait, line);
      } else if (answer.ok) {
        Object.assign(report, { outcome: "succeeded", result: answer.result });
      } else if (answer.permanent || line.attempt >= (entry.max_attempts ?? this.#maxAttempts)) {
        report.error = answer.error;
      } else {
        Object.assign(line, { attempt: line.attempt + 1, repeat: true });
      }
    }
    if (report.outcome === "succeeded") {
      for (const stage of [entry.then ?? []].flat()) report.stages.push(await this.job(inherit(entry, stage, report.result)));
    }
    return report;
  }

  /**
   * Calls the handler once.
   * @param {import("./types.js").JobLine} line
   * @param {TestRun} report
   * @returns {Promise<{answer: Entry, spawned: Entry[]}>}
   */
  #run(line, report) {
    return new Promise((resolve) => {
      /** @type {Entry[]} */
      const spawned = [];
      /** @type {Entry} */
      let last;
      const run = new Run(parse(stringify(line)), {
        send: (text) => {
          last = parse(text);
          const { log, progress, note, state, spawn = [] } = last;
          if (log !== undefined) report.logs.push(log);
          if (progress !== undefined) report.progress.push(note === undefined ? { progress } : { progress, note });
          spawned.push(...spawn);
          if (!state) return;
          line.state = state;
          const steps = Object.entries(state.done).filter(([, { kind }]) => kind === "step");
          report.steps = Object.fromEntries(steps.map(([name, { value }]) => [name, value]));
          queueMicrotask(() => run.saved());
        },
        ended: () => resolve({ answer: last, spawned }),
        push: async (queue, entries) => {
          const pushed = entries.map((text) => ({ queue, ...parse(text) }));
          report.enqueued.push(...pushed);
          this.#signals.push(...pushed.filter(({ signal }) => signal));
          return [];
        },
      });
      run.start(this.#registry);
    });
  }

  /**
   * @param {{signal?: string, for?: unknown}} wait
   * @param {import("./types.js").JobLine} line
   * @returns {import("./types.js").Resumed}
   */
  #resume({ signal, for: limit }, { queue, id, ref, type }) {
    if (signal === undefined) return { by: "time" };
    const index = this.#signals.findIndex(
      (sent) => sent.signal === signal && (sent.id === undefined || (sent.queue === queue && [id, ref].includes(sent.id))),
    );
    if (index >= 0) return { by: "signal", signal, value: this.#signals.splice(index, 1)[0].payload ?? null };
    if (limit !== undefined) return { by: "time" };
    throw new Error(`the job "${type}" would wait for ever for the signal "${signal}": pass {signals: {"${signal}": [value]}}`);
  }

  /**
   * Runs children one after the other, and gives the parent its error if it is to go dead for them.
   * @param {Entry} parent
   * @param {Entry[]} entries
   * @param {string | undefined} onChildFailure
   * @param {TestRun} report
   * @param {unknown} [previous]
   * @returns {Promise<import("./types.js").Resumed & {results: import("./types.js").ChildOutcome[]}>}
   */
  async #children(parent, entries, onChildFailure, report, previous) {
    const results = [];
    for (const entry of entries) {
      const child = await this.job(inherit(parent, entry, parent.payload === undefined ? previous : undefined));
      report.children.push(child);
      results.push(finalOutcome(child));
    }
    const failures = results.filter(({ outcome }) => outcome !== "succeeded");
    if (failures.length > 0 && onChildFailure !== "continue") {
      report.error = `${failures.length} of ${results.length} children did not succeed; the first: ${failures[0].error}`;
    }
    return { by: "children", succeeded: results.length - failures.length, failed: failures.length, results };
  }
}

/**
 * @param {Entry} from
 * @param {Entry} entry a child or a stage
 * @param {unknown} previous the result that it gets if it has no payload
 * @returns {Entry}
 */
function inherit(from, entry, previous) {
  const inherited = { queue: from.queue, key: from.key, previous, ...entry, meta: { ...from.meta, ...entry.meta } };
  return entry.signal ? { payload: previous, ...inherited } : inherited;
}

/**
 * A child has ended when its stages have, and has the result of the last, or a list where that was several jobs.
 * @param {TestRun} report
 * @returns {import("./types.js").ChildOutcome}
 */
function finalOutcome({ outcome, result, error, stages }) {
  if (outcome === "dead") return { outcome, error };
  if (stages.length === 0) return { outcome, result };
  const ends = stages.map(finalOutcome);
  if (ends.length === 1) return ends[0];
  return ends.find((end) => end.outcome !== "succeeded") ?? { outcome, result: ends.map((end) => end.result) };
}
