/** In the order of the core's ErrorKind. */
export const ERROR_KINDS = ['bad-input', 'bad-model', 'unsupported', 'device', 'aborted', 'internal'] as const;

export type ErrorKind = (typeof ERROR_KINDS)[number];

/** The message gives the cause, then the remedy after a semicolon. */
export class WeftError extends Error {
  override readonly name = 'WeftError';

  constructor(
    readonly kind: ErrorKind,
    message: string,
  ) {
    super(message);
  }
}

export function badInput(message: string): WeftError {
  return new WeftError('bad-input', message);
}

/** Checks an option. One that is left out counts as 0. */
export function wholeNumber(what: string, value: unknown = 0, most = 2 ** 31 - 1): number {
  if (typeof value === 'number' && Number.isInteger(value) && value >= 0 && value <= most) return value;
  throw badInput(`${what} cannot be ${String(value)}; use a whole number from 0 to ${most}`);
}

export function messageOf(error: unknown): string {
  const { message, cause } = Object(error) as { message?: unknown; cause?: unknown };
  // Node's fetch says only "fetch failed", and keeps the reason in the cause.
  return String(message ?? error).trim() + (cause instanceof Error ? ` (${cause.message})` : '');
}

/** Keeps Weft's own errors, and describes any other as a failure of this kind. */
export function asWeftError(error: unknown, kind: ErrorKind, context: string): WeftError {
  return error instanceof WeftError ? error : new WeftError(kind, `${context}: ${messageOf(error)}`);
}

export const quote: (text: string) => string = JSON.stringify;
