// What whole downloads and reads of ranges have in common.

export const STALL_MS = 30_000;

/** A failure that another attempt would only repeat. */
export class Refusal extends Error {}

/** The error for a reply that is no success. */
export function failureOf({ status }: Response): Error {
  const maySucceedLater = status >= 500 || status === 408 || status === 429;
  return new (maySucceedLater ? Error : Refusal)(`the server answered HTTP ${status}`);
}

/** The start, end and total of a reply that holds a plain range of the file. */
export function rangeOf({ status, headers }: Response): number[] | undefined {
  const numbers = /^bytes (\d+)-(\d+)\/(\d+)$/i.exec(headers.get('Content-Range') ?? '')?.slice(1);
  return status === 206 && !headers.has('Content-Encoding') ? numbers?.map(Number) : undefined;
}

export const pause = (milliseconds: number) => new Promise((resolve) => setTimeout(resolve, milliseconds));
