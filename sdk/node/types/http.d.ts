/**
 * Sends a POST or, without a body, a GET. It follows no redirect, which would turn a POST into a GET that stores nothing.
 * @param {string} url
 * @param {Record<string, string>} headers
 * @param {string} [body]
 * @returns {Promise<{status: number, statusText: string, text: string}>}
 */
export function send(url: string, headers: Record<string, string>, body?: string | undefined): Promise<{
    status: number;
    statusText: string;
    text: string;
}>;
