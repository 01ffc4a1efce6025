import type { Context } from "./context.js";
/** Milliseconds, as for setTimeout, or a string with the units d, h, m, s and ms, such as "1h30m". */
export declare type Duration = number | string;
/** A Date, milliseconds since 1970, or an RFC 3339 string with a zone. */
export declare type Time = Date | number | string;
export declare type Name = string | number | bigint;
/** The fields of a job, as in docs/jobs.md but in camel case. */
export interface JobOptions {
    queue?: string;
    id?: Name;
    key?: Name;
    meta?: Record<string, string>;
    priority?: number;
    runAt?: Time;
    delay?: Duration;
    expiresAt?: Time;
    expiresIn?: Duration;
    enqueuedAt?: Time;
    maxAttempts?: number;
    timeout?: Duration;
    keep?: Duration;
    lock?: Name;
    unique?: Name;
    uniqueFor?: Duration;
    cache?: Name;
    debounce?: Name;
    debounceMax?: Duration;
    then?: Job | readonly Job[];
    children?: readonly Job[];
    onChildFailure?: "fail" | "continue";
}
declare const resultType: unique symbol;
/** A job that is not enqueued yet. It can be a child or a stage too. */
export interface Job<Result = unknown> extends JobOptions {
    type?: Name;
    payload?: unknown;
    /** Makes the entry a signal to the jobs that have its id. */
    signal?: Name;
    /** Exists only for the type checker, so that `children` knows what it returns. */
    readonly [resultType]?: Result;
}
export declare type Many<T> = Iterable<T> | AsyncIterable<T>;
export declare type Handler<Payload = any, Result = unknown> = (ctx: Context, payload: Payload) => Result | PromiseLike<Result>;
/** A client of node-redis 4 or later, or of ioredis. */
export declare type RedisClient = {
    lPush(key: string, entries: string[]): unknown;
} | {
    lpush(key: string, ...entries: string[]): unknown;
};
export interface AppOptions {
    /** Enqueue through this client, which the application connects and closes. */
    redis?: RedisClient;
    /** jobd's `prefix` setting. */
    prefix?: string;
    /** Where jobd listens, such as "http://127.0.0.1:7480". Without `redis`, jobs are enqueued through it. */
    url?: string | URL;
    token?: string;
}
export interface WorkOptions {
    /** How many jobs this process takes at once. The default is 100, and the queue's own limit applies too. */
    concurrency?: number;
    /** Runs after the last job, before the process exits. */
    onExit?: () => unknown;
}
/** What is known of a job that was stored. Only the API tells more than its queue and its own id. */
export interface Receipt {
    queue: string;
    id?: string;
    ref?: string;
    /** The job that has this one's `unique` value, if this one was dropped for it. */
    duplicateOf?: string;
    warning?: string;
}
export declare type ChildOutcome<Result = unknown> = {
    outcome: "succeeded";
    result: Result;
    error?: undefined;
} | {
    outcome: "dead" | "cancelled" | "expired" | "duplicate" | "replaced";
    result?: undefined;
    error?: string;
};
/** Why a job runs after a wait. */
export declare type Resumed = {
    by: "time";
} | {
    by: "signal";
    signal: string;
    value: unknown;
} | {
    by: "children";
    succeeded: number;
    failed: number;
    results?: ChildOutcome[];
};
export interface JobLine {
    seq: number;
    id: string;
    ref: string;
    queue: string;
    type: string;
    key: string;
    attempt: number;
    meta: Record<string, string>;
    repeat?: boolean;
    state?: unknown;
    resumed?: Resumed;
    payload: unknown;
}
/** A durable call, as the state names it. */
export interface Call {
    name: string;
    kind: "step" | "sleep" | "signal" | "children";
    signal?: string;
}
/** How a durable call ended. */
export interface Ending {
    value?: unknown;
    timed_out?: boolean;
}
/** A job as the JSON that its queue's list holds. */
export interface Entry {
    queue: string;
    text: string;
}
/** What a run needs from the worker, or from the test mode in its place. */
export interface Host {
    /** Sends one line to jobd. */
    send(line: string): void;
    /** Is told that a run has sent its answer. */
    ended(seq: number): void;
    /** Takes what handlers enqueue, in place of Redis or the API. */
    push?(queue: string, entries: string[]): Promise<Receipt[]>;
}
export interface TestOptions {
    /** The values of the signals, by name. Each wait takes the next one, and times out if there is none. */
    signals?: Record<string, readonly unknown[]>;
    /** The attempts of a job that has no `maxAttempts` of its own. The default is 1. */
    maxAttempts?: number;
}
/** What became of a job in the test mode. */
export interface TestRun<Result = unknown> {
    queue: string;
    type: string;
    outcome: "succeeded" | "dead";
    result?: Result;
    /** The error as jobd would store it, with its stack. */
    error?: string;
    /** How often the handler was called. */
    runs: number;
    /** The values of the saved steps, by name. */
    steps: Record<string, unknown>;
    /** What the handler logged or printed, over all its runs. */
    logs: string[];
    progress: {
        progress: number;
        note?: string;
    }[];
    /** The jobs and signals that the handler enqueued, in the format of docs/jobs.md. They do not run. */
    enqueued: Record<string, any>[];
    children: TestRun[];
    stages: TestRun[];
}
export {};
