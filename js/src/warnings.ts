import { env } from './env.js';
import type { SessionOptions } from './types.js';

/** In the order of ONNX Runtime's logSeverityLevel. */
const LEVELS = ['verbose', 'info', 'warning', 'error', 'fatal'] as const;

export function isLogged(level: (typeof LEVELS)[number], { logSeverityLevel }: SessionOptions): boolean {
  return LEVELS.indexOf(level) >= (logSeverityLevel ?? LEVELS.indexOf(env.logLevel ?? 'warning'));
}

const printed = new Set<string>();

export function warnOnce(text: string): void {
  if (!printed.has(text)) console.warn(`weft: ${text}`);
  printed.add(text);
}
