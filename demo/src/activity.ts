import { byId, element } from './dom.js';

/** Meant for programmers; the page gives its own. */
const API_REMEDY = /; pass that file in the option externalData$/;

/** One half of the page: it does one thing at a time, and shows how far that is or why it failed. */
export class Activity {
  readonly #controls: HTMLFieldSetElement;
  readonly #status: HTMLElement;

  constructor(name: string) {
    this.#controls = byId(`${name}-controls`);
    this.#status = byId(`${name}-status`);
    this.#controls.disabled = false;
  }

  progress(text: string, fraction?: number): void {
    const bar = element('progress');
    if (fraction !== undefined && Number.isFinite(fraction)) bar.value = fraction;
    this.#status.replaceChildren(element('label', 'progress', text, bar));
  }

  async perform(work: () => Promise<void>, advice: string): Promise<void> {
    if (this.#controls.disabled) return;
    this.#controls.disabled = true;
    try {
      await work();
      this.#status.replaceChildren();
    } catch (error) {
      const cause = error instanceof Error ? error.message : String(error);
      const notice = element('p', 'notice error', element('strong', '', cause.replace(API_REMEDY, '')), advice);
      notice.role = 'alert';
      this.#status.replaceChildren(notice);
    } finally {
      this.#controls.disabled = false;
    }
  }
}
