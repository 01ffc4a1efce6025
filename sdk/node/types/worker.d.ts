/**
 * @param {import("./registry.js").Registry} registry
 * @param {import("./types.js").WorkOptions} options
 * @returns {void}
 */
export function work(registry: import("./registry.js").Registry, options: import("./types.js").WorkOptions): void;
