// What whole downloads and reads of ranges have in common.

export const STALL_MS = 30_000;

/** A failure that another attempt would only repeat. */
export class Refusal extends Error {
  constructor(
    message: string,
    readonly remedy?: string,
  ) {
    super(message);
  }
}

/** The file is not the one that was read before. */
export class Changed extends Refusal {
  constructor() {
    super('it changed on the server while it was read', 'try again');
  }
}

/** The start, end and total of a reply that holds a plain range of the file. */
export function rangeOf({ status, headers }: Response): number[] | undefined {
  const numbers = /^bytes (\d+)-(\d+)\/(\d+)$/i.exec(headers.get('Content-Range') ?? '')?.slice(1);
  return status === 206 && !headers.has('Content-Encoding') ? numbers?.map(Number) : undefined;
}

/** Content-Length may count compressed bytes, and a page of another origin cannot see whether it does. */
export function plainLengthOf({ type, headers }: Response): number | undefined {
  return (type !== 'cors' && !headers.has('Content-Encoding') && Number(headers.get('Content-Length'))) || undefined;
}

/** Servers mark the tag of a compressed reply as weak, or add the encoding to it. */
const entityTagOf = (headers: Headers): string | undefined =>
  headers.get('ETag')?.replace(/^W\/|-(gzip|br|zstd)(?="$)/g, '');

/** What tells a reply's version of the file from others: its tag, and its date. */
function validatorsOf(headers: Headers): (string | undefined)[] {
  const modified = headers.get('Last-Modified') ?? undefined;
  // A file that was written this very second may be written again under the same date.
  const isFresh = Date.parse(modified ?? '') >= Date.parse(headers.get('Date') ?? '');
  return [entityTagOf(headers), isFresh ? undefined : modified];
}

export const validatorOf = (headers: Headers): string | undefined => validatorsOf(headers).find(Boolean);
export const hasValidator = (headers: Headers): boolean => validatorOf(headers) !== undefined;

/** Whether two replies are of one version of a file. Undefined if they do not say. If-Range would need a preflight. */
export function isSameVersion(first: Headers, second: Headers): boolean | undefined {
  const later = validatorsOf(second);
  const verdicts = validatorsOf(first).flatMap((mark, i) => (mark && later[i] ? [mark === later[i]] : []));
  return verdicts.length > 0 ? verdicts.every(Boolean) : undefined;
}
