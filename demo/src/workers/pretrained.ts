import { type ProgressInfo, env as transformers } from '@huggingface/transformers';
import { env } from 'weft-onnx';

// The page shows what Weft does, even on a software GPU.
env.weft.handOver = 'never';
transformers.allowLocalModels = false;

/** Hears of a download's bytes, and then without arguments of its end. */
export type OnDownload = (loaded?: number, total?: number) => void;

/** Loads a model of the hub's through transformers.js. */
export async function loadPretrained<T>(
  model: string,
  onDownload: OnDownload,
  load: (onProgress: (event: ProgressInfo) => void) => Promise<T>,
): Promise<T> {
  onDownload(0, 0);
  try {
    return await load((event) => {
      if (!('file' in event) || !event.file.endsWith('.onnx')) return;
      if (event.status === 'progress') onDownload(event.loaded, event.total);
      if (event.status === 'done') onDownload();
    });
  } catch (error) {
    // transformers.js keeps any reply, even a Wi-Fi login page, and would fail on it for ever.
    const cache = await caches.open('transformers-cache');
    const own = (await cache.keys()).filter(({ url }) => url.includes(`/${model}/`));
    await Promise.all(own.map((request) => cache.delete(request)));
    throw error;
  }
}
