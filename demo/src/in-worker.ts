import { type Remote, wrap } from 'comlink';

/**
 * An object in a worker, which starts when it is first used. A call that is aborted or fails ends the worker: that stops
 * downloads and frees the GPU, and transformers.js would repeat its first error for ever.
 */
export class InWorker<Api> {
  #running: { worker: Worker; api: Remote<Api> } | undefined;

  constructor(private readonly start: () => Worker) {}

  async use<T>(signal: AbortSignal, call: (api: Remote<Api>) => Promise<T>): Promise<T> {
    signal.throwIfAborted();
    const worker = this.#running?.worker ?? this.start();
    this.#running ??= { worker, api: wrap<Api>(worker) };
    const { promise, reject } = Promise.withResolvers<never>();
    const abort = () => reject(signal.reason);
    signal.addEventListener('abort', abort);
    worker.onerror = ({ message }) => reject(new Error(message || 'A script of this page could not be loaded.'));
    try {
      return await Promise.race([promise, call(this.#running.api)]);
    } catch (error) {
      this.stop();
      throw error;
    } finally {
      signal.removeEventListener('abort', abort);
    }
  }

  stop(): void {
    this.#running?.worker.terminate();
    this.#running = undefined;
  }
}
