// When to try a request again. hosts/native/fetch/patience.h has the same rules.
import { messageOf } from '../errors.js';
import { Refusal } from './http.js';

const FIRST_PAUSE_S = 0.25;
const LONGEST_PAUSE_S = 4;
const LONGEST_OUTAGE_S = 40;
/** For a host that may not exist. */
const LONGEST_SEARCH_S = 0.5;
/** The Hugging Face hub counts requests in windows of five minutes. */
const LONGEST_ASKED_S = 600;

/** A host that has never answered, and may not exist. */
export class NoSuchHost extends Error {}

/** A reply that says to come back later. */
export class Busy extends Error {
  readonly askedSeconds: number;

  constructor(response: Response) {
    super(`the server answered HTTP ${response.status}`);
    this.askedSeconds = retryAfter(response.headers) ?? rateLimitReset(response);
  }
}

function retryAfter(headers: Headers): number | undefined {
  const value = headers.get('Retry-After')?.trim() ?? '';
  const now = Date.parse(headers.get('Date') ?? '') || Date.now();
  const seconds = /^\d+$/.test(value) ? Number(value) : (Date.parse(value) - now) / 1000;
  return Number.isNaN(seconds) ? undefined : Math.max(seconds, 0);
}

/** The header lists quotas as `"name";r=REMAINING;t=SECONDS`, and is sent with any reply. */
function rateLimitReset({ status, headers }: Response): number {
  const quotas = (headers.get('RateLimit') ?? '').split(',');
  const spent = quotas.filter((quota) => /;\s*r=0\b/.test(quota));
  const blamed = spent.length === 0 && status === 429 ? quotas : spent;
  return Math.max(0, ...blamed.map((quota) => Number(/(?:;\s*t|\breset)=(\d+)/.exec(quota)?.[1] ?? 0)));
}

function pause(seconds: number, cancelled: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      cancelled.removeEventListener('abort', end);
      resolve();
    };
    const timer = setTimeout(end, globalThis.process?.env?.WEFT_SKIP_PAUSES ? 0 : 1000 * seconds);
    cancelled.addEventListener('abort', end);
  });
}

/** Repeats `attempt` through an outage. One during which `progress` has grown starts the count anew. */
export async function insist<T>(attempt: () => Promise<T>, cancelled: AbortSignal, progress = () => 0): Promise<T> {
  for (let failures = 0, outage = 0, asked = 0; ; failures++) {
    cancelled.throwIfAborted();
    const [before, start] = [progress(), performance.now()];
    try {
      return await attempt();
    } catch (error) {
      if (cancelled.aborted || error instanceof Refusal) throw error;
      if (progress() > before) failures = outage = asked = 0;
      else if (failures > 0) outage += (performance.now() - start) / 1000;

      const usual = Math.min(FIRST_PAUSE_S * 2 ** failures, LONGEST_PAUSE_S);
      const wanted = error instanceof Busy ? error.askedSeconds : 0;
      if (wanted > 0) {
        asked += Math.max(wanted, usual);
        outage = 0;
        if (asked > LONGEST_ASKED_S) {
          throw new Refusal(`${messageOf(error)}, and asks for a pause of ${Math.ceil(wanted)} s`, 'try again later');
        }
      } else {
        if (outage >= (error instanceof NoSuchHost ? LONGEST_SEARCH_S : LONGEST_OUTAGE_S)) throw error;
        outage += usual;
      }
      await pause(Math.max(wanted, usual), cancelled);
    }
  }
}
