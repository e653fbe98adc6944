import type { Activity } from './activity.js';
import { byId } from './dom.js';

export const HUB = 'https://huggingface.co';
export const FILES_ADVICE = 'Drop one ONNX file, together with all of its external data files.';
export const HUB_ADVICE = 'Check that huggingface.co can be reached, and try again.';

export interface ModelFiles {
  name: string;
  model: Blob;
  externalData: { path: string; data: Blob }[];
}

export function chooseModel(files: File[]): ModelFiles {
  const models = files.length === 1 ? files : files.filter(({ name }) => /\.onnx$/i.test(name));
  const [model] = models;
  if (!model || models.length > 1) throw new Error(`${models.length} of these ${files.length} files end in .onnx.`);
  const externalData = files.filter((file) => file !== model).map((data) => ({ path: data.name, data }));
  return { name: model.name, model, externalData };
}

/** `path` is that of a file on the hub. */
export async function download(path: string, activity: Activity, signal: AbortSignal): Promise<ModelFiles> {
  const name = path.replace('/resolve/main', '');
  activity.downloading(name);
  const response = await fetch(`${HUB}/${path}`, { signal });
  if (!response.ok) throw new Error(`The server answered HTTP ${response.status} for ${name}.`);
  let loaded = 0;
  const counter = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller) {
      loaded += chunk.length;
      activity.downloading(name, loaded, Number(response.headers.get('Content-Length')));
      controller.enqueue(chunk);
    },
  });
  const blob = await new Response(response.body?.pipeThrough(counter)).blob();
  return { name, model: new File([blob], name), externalData: [] };
}

/** Takes a function, since getting at the files may fail, and that is the section's to report. */
export type FilesHandler = (files: () => File[]) => void;

export function onPicked(id: string, handle: FilesHandler): void {
  const picker = byId<HTMLInputElement>(id);
  picker.addEventListener('change', () => {
    const files = Array.from(picker.files ?? []);
    picker.value = '';
    if (files.length > 0) handle(() => files);
  });
}
