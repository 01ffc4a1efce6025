/** @returns {{input: NodeJS.ReadableStream, output: number}} */
export function takeStdio(): {
    input: NodeJS.ReadableStream;
    output: number;
};
