import { byId, element, notice } from './dom.js';
import { formatBytes, messageOf } from './format.js';
import type { OnDownload } from './workers/pretrained.js';

const STALL_MS = 30_000;

/** One section of the page: it does one thing at a time, and shows how far that is or why it failed. */
export class Activity {
  readonly #controls: HTMLFieldSetElement;
  readonly #status: HTMLElement;
  readonly #text = element('span');
  readonly #bar = element('progress');
  #current: AbortController | undefined;
  #stallTimer: ReturnType<typeof setTimeout> | undefined;

  constructor(name: string) {
    this.#controls = byId(`${name}-controls`);
    this.#status = byId(`${name}-status`);
    this.#controls.disabled = false;
  }

  progress(text: string, fraction = Number.NaN): void {
    clearTimeout(this.#stallTimer);
    this.#text.textContent = text;
    if (Number.isFinite(fraction)) this.#bar.value = fraction;
    else this.#bar.removeAttribute('value');
  }

  /** The work fails unless there is more progress soon. */
  downloading(name: string, loaded = 0, total = 0): void {
    this.progress(
      `Downloading ${name}${total ? `: ${formatBytes(loaded)} of ${formatBytes(total)}` : '…'}`,
      loaded / total,
    );
    this.#stallTimer = setTimeout(() => this.#current?.abort(new Error('The server stopped sending.')), STALL_MS);
  }

  /** Follows a worker as it downloads a model, and then compiles it. */
  loading(name: string): OnDownload {
    return (loaded, total) =>
      loaded === undefined ? this.progress(`Compiling ${name} for your GPU…`) : this.downloading(name, loaded, total);
  }

  /** Cancels what is in progress. The work must show nothing once its signal has fired. */
  async perform(work: (signal: AbortSignal) => Promise<void>, advice: string): Promise<void> {
    this.#current?.abort();
    const own = new AbortController();
    const { signal } = own;
    this.#current = own;
    const cancel = Object.assign(element('button', 'quiet', 'Cancel'), { onclick: () => own.abort() });
    this.progress('Starting…');
    this.#status.replaceChildren(element('div', 'row', element('label', 'progress', this.#text, this.#bar), cancel));
    this.#controls.disabled = true;

    const aborted = new Promise((_, reject) => signal.addEventListener('abort', () => reject(signal.reason)));
    const shown: HTMLElement[] = [];
    await Promise.race([aborted, work(signal)]).catch((error) => {
      if (error instanceof DOMException && error === signal.reason) return;
      shown.push(Object.assign(notice(false, messageOf(error)), { role: 'alert' }));
      shown[0]?.append(advice);
    });
    if (this.#current !== own) return;
    clearTimeout(this.#stallTimer);
    this.#status.replaceChildren(...shown);
    this.#controls.disabled = false;
  }
}
