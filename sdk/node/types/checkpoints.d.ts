/** @typedef {{resolve: () => void, reject: (reason: unknown) => void}} Saver */
/** Keeps one checkpoint of a run in flight, since a `saved` line does not say which one it is for. */
export class Checkpoints {
    /** @param {(state: string) => void} send */
    constructor(send: (state: string) => void);
    /** The latest state, until jobd has confirmed it. */
    unsaved: string;
    /**
     * Resolves once this state, or a later one, is in Redis.
     * @param {string} state
     * @returns {Promise<void>}
     */
    save(state: string): Promise<void>;
    /** @returns {void} */
    saved(): void;
    /**
     * Fails the saves, now and later, since no `saved` line may come.
     * @param {Error} reason
     * @returns {void}
     */
    close(reason: Error): void;
    #private;
}
export type Saver = {
    resolve: () => void;
    reject: (reason: unknown) => void;
};
