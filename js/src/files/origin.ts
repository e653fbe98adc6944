import { messageOf } from '../errors.js';
import { Refusal, STALL_MS } from './http.js';
import { Busy, insist, NoSuchHost } from './patience.js';

/** Node's reasons for a host that exists, and is out of reach. */
const OUTAGE_CODES = /^(ECONN|ETIMEDOUT|EHOST|ENET|EPIPE|UND_ERR_(SOCKET|CONNECT_TIMEOUT|HEADERS_TIMEOUT))/;
/** The parts of a path on the hub before and after the revision. */
const HUB_PATH = /^(.*\/[^/]+\/[^/]+)\/resolve\/[^/]+(\/.+)$/;

const variables = () => globalThis.process?.env ?? {};
export const encodePath = (path: string): string => path.split('/').map(encodeURIComponent).join('/');
export const isOffline = (): boolean => globalThis.navigator?.onLine === false;

const HUB_ADDRESS = /^hf:([^/@]+\/[^/@]+)(?:@(refs\/(?:pr|convert)\/[^/]+|[^/]+))?(?:\/(.+))?$/;

export function isRepository(address: string): boolean {
  const parts = HUB_ADDRESS.exec(address);
  return parts !== null && parts[3] === undefined;
}

function hubUrl(address: string): URL {
  const [, repository, revision = 'main', path] = HUB_ADDRESS.exec(address) ?? [];
  if (!repository || !path) {
    const remedy = 'name a file in the repository, as in hf:owner/name/model.onnx or hf:owner/name@revision/model.onnx';
    throw new Refusal('that is no address of a file', remedy);
  }
  const endpoint = (variables().HF_ENDPOINT || 'https://huggingface.co').replace(/\/$/, '');
  const named = encodeURIComponent(revision.replace(/%2f/gi, '/'));
  return new URL(`${endpoint}/${encodePath(repository)}/resolve/${named}/${encodePath(path)}`);
}

/** Where a model and the files beside it come from. */
export class Origin {
  /** Of the model. */
  readonly url: URL;
  /** The hub's commit that all requests go to, once it is known. */
  commit: string | undefined;
  private readonly isHub: boolean;
  private readonly headers: Headers;
  private hasAnswered = false;

  /** `address` is a URL or hf:owner/name[@revision]/path. */
  constructor(address: string, headers: HeadersInit = {}) {
    this.isHub = address.startsWith('hf:');
    this.url = this.isHub ? hubUrl(address) : new URL(address);
    this.headers = new Headers(headers);
    const token = this.isHub && variables().HF_TOKEN;
    if (token && !this.headers.has('Authorization')) this.headers.set('Authorization', `Bearer ${token}`);
  }

  /** Turns a branch of the hub into its commit. A browser does not show the redirect that names it. */
  async pin(cancelled: AbortSignal, commit?: string): Promise<void> {
    if (!this.isHub) return;
    this.commit = commit ?? (await this.head(this.url, 'manual', cancelled))?.headers.get('X-Repo-Commit') ?? undefined;
    if (!/^[0-9a-f]{7,64}$/.test(this.commit ?? '')) this.commit = undefined;
    else this.url.pathname = this.url.pathname.replace(HUB_PATH, `$1/resolve/${this.commit}$2`);
  }

  /** The hub's description of this revision of the repository, which lists its files. */
  get listing(): URL {
    const form = /\/([^/]+\/[^/]+)\/resolve\/([^/]+)\/.+$/;
    return new URL(this.url.pathname.replace(form, '/api/models/$1/revision/$2'), this.url);
  }

  /** Undefined if that fails in a way that a GET would explain, or might not share. */
  head(url: URL | string, redirect: RequestRedirect, cancelled: AbortSignal): Promise<Response | undefined> {
    const attempt = async () => {
      const signal = AbortSignal.any([cancelled, AbortSignal.timeout(STALL_MS)]);
      const response = await this.fetch(url, { method: 'HEAD', redirect, cache: 'no-store', signal }).catch(() => {});
      const failure = response && response.status >= 400 ? this.failureOf(response) : undefined;
      if (failure instanceof Busy && failure.askedSeconds > 0) throw failure;
      return failure ? undefined : (response ?? undefined);
    };
    return insist(attempt, cancelled);
  }

  /** The app's headers go to the model's own host only. */
  async fetch(url: URL | string, init: RequestInit): Promise<Response> {
    const headers = new Headers(new URL(url).origin === this.url.origin ? this.headers : {});
    new Headers(init.headers).forEach((value, name) => {
      headers.set(name, value);
    });
    try {
      const response = await fetch(url, { ...init, headers });
      this.hasAnswered = true;
      return response;
    } catch (error) {
      throw init.signal?.aborted || this.isKnownToExist(error) ? error : new NoSuchHost(messageOf(error));
    }
  }

  /** The error for a reply that is no success. */
  failureOf(response: Response): Error {
    const { status } = response;
    if ((status >= 500 && status !== 501) || status === 408 || status === 429) return new Busy(response);
    const answer = `the server answered HTTP ${status}`;
    if (status !== 401 && status !== 403) return new Refusal(answer);
    const page = HUB_PATH.exec(this.url.pathname)?.[1];
    const option = "pass { headers: { Authorization: 'Bearer ...' } }";
    if (!page) return new Refusal(answer, `check the address, and if the file is private, ${option}`);
    const token = this.isHub ? 'set HF_TOKEN' : 'set HF_TOKEN and name the model as hf:owner/name/path';
    return new Refusal(
      `${answer}, so the model is gated, private or absent`,
      `accept its licence at ${this.url.origin}${page}, and give a token of that account: ${token}, or ${option}`,
    );
  }

  /** A browser gives no reason, and so a host that is down looks like one that is misspelt or forbids other origins. */
  private isKnownToExist(error: unknown): boolean {
    const code = String((error as { cause?: { code?: unknown } }).cause?.code);
    const isOwn = /^https?:$/.test(this.url.protocol) && this.url.origin === globalThis.location?.origin;
    return this.hasAnswered || OUTAGE_CODES.test(code) || isOwn;
  }
}
