import { messageOf, WeftError } from '../errors.js';
import { failureOf, pause, Refusal, rangeOf, STALL_MS } from './http.js';

export interface Range {
  readonly offset: number;
  readonly length: number;
}

/** As RangeReader::Reply in src/assessor. */
export interface RangeReply {
  readonly fileSize: number;
  readonly pieces: readonly Uint8Array[];
  readonly ignoresRanges: boolean;
}

const MAX_ATTEMPTS = 4;
const FIRST_PAUSE_MS = 200;

const variables = () => globalThis.process?.env ?? {};
const encodePath = (path: string) => path.split('/').map(encodeURIComponent).join('/');

function hubUrl(reference: string): URL {
  const [, repository, path] = /^hf:([^/]+\/[^/]+)\/(.+)$/.exec(reference) ?? [];
  if (!repository || !path) throw new Error('name a file in the repository, as in hf:owner/name/onnx/model.onnx');
  const endpoint = (variables().HF_ENDPOINT || 'https://huggingface.co').replace(/\/$/, '');
  return new URL(`${endpoint}/${encodePath(repository)}/resolve/main/${encodePath(path)}`);
}

/** Undefined if the body has more than `most` bytes. */
async function readBody(response: Response, most: number, onProgress: () => void): Promise<Uint8Array | undefined> {
  if (Number(response.headers.get('Content-Length')) > most) return undefined;
  const reader = response.body?.getReader();
  const chunks: Uint8Array<ArrayBuffer>[] = [];
  let size = 0;
  for (let next = await reader?.read(); next?.value; next = await reader?.read()) {
    chunks.push(next.value);
    size += next.value.length;
    if (size > most) return undefined;
    onProgress();
  }
  return new Uint8Array(await new Blob(chunks).arrayBuffer());
}

/** Parts of a model at a URL, and of the files beside it. */
export class RemoteRanges {
  private readonly closed = new AbortController();
  /** Where each address was redirected to. */
  private readonly targets = new Map<string, string>();

  /** `address` is a URL or hf:owner/name/path. */
  constructor(private readonly address: string) {}

  async read(location: string, ranges: readonly Range[], mostBytes: number): Promise<RangeReply> {
    try {
      const model = this.address.startsWith('hf:') ? hubUrl(this.address) : new URL(this.address);
      const { href } = location === '' ? model : new URL(encodePath(location), model);
      const replies = await Promise.all(ranges.map((range) => this.insist(href, range, mostBytes)));
      const pieces = replies.flatMap((reply) => reply.pieces);
      const fileSize = replies[0]?.fileSize ?? 0;
      return replies.find((reply) => reply.ignoresRanges) ?? { fileSize, pieces, ignoresRanges: false };
    } catch (error) {
      throw new WeftError('bad-model', `${messageOf(error)}; check the address`);
    }
  }

  close(): void {
    this.closed.abort();
  }

  private async insist(url: string, range: Range, mostBytes: number): Promise<RangeReply> {
    for (let attempt = 1; ; attempt++) {
      // A redirect's target may expire, so a second attempt starts afresh.
      const target = (attempt === 1 && this.targets.get(url)) || url;
      try {
        return await this.request(url, target, range, mostBytes);
      } catch (error) {
        const isFinal = error instanceof Refusal && target === url;
        if (isFinal || attempt === MAX_ATTEMPTS || this.closed.signal.aborted) throw error;
      }
      await pause(FIRST_PAUSE_MS * 2 ** (attempt - 1));
    }
  }

  private async request(url: string, target: string, range: Range, mostBytes: number): Promise<RangeReply> {
    const ended = new AbortController();
    let timer: ReturnType<typeof setTimeout> | undefined;
    const watch = () => {
      clearTimeout(timer);
      timer = setTimeout(() => ended.abort(new Error('the server stopped sending')), STALL_MS);
    };
    const headers: Record<string, string> = {};
    const token = this.address.startsWith('hf:') && variables().HF_TOKEN;
    if (token && new URL(target).origin === new URL(url).origin) headers.Authorization = `Bearer ${token}`;
    // A browser's cache would make requests for one file wait for each other.
    const common = { cache: 'no-store', signal: AbortSignal.any([ended.signal, this.closed.signal]) } as const;
    const { offset, length } = range;
    try {
      watch();
      const wanted = { ...headers, Range: `bytes=${offset}-${offset + length - 1}` };
      const response = await fetch(target, { ...common, headers: wanted });
      const { status } = response;
      if (status === 416 && offset === 0) return { fileSize: 0, pieces: [new Uint8Array(0)], ignoresRanges: false };
      if (!response.ok) throw failureOf(response);
      this.targets.set(url, response.url || target);

      const bytes = await readBody(response, Math.max(mostBytes, length), watch);
      if (status !== 206) {
        // A server may answer so if the range covers the file.
        const wasWanted = offset === 0 && bytes !== undefined && bytes.length <= length;
        return { fileSize: bytes?.length ?? 0, pieces: bytes ? [bytes] : [], ignoresRanges: !wasWanted };
      }
      if (!response.headers.has('Content-Range'))
        throw new Refusal('the server hides Content-Range, which it must name in Access-Control-Expose-Headers');
      const [first, , fileSize = 0] = rangeOf(response) ?? [];
      if (!bytes || first !== offset) throw new Refusal('the server sent the wrong part of the file');
      return { fileSize, pieces: [bytes], ignoresRanges: false };
    } finally {
      clearTimeout(timer);
      ended.abort();
    }
  }
}
