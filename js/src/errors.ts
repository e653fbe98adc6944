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
