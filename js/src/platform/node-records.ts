import { randomUUID } from 'node:crypto';
import { mkdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { Queue } from '../queue.js';
import type { Records } from './platform.js';

/** As in hosts/native/records.cpp. */
function folder(): string {
  const { WEFT_TUNING, WEFT_CACHE, XDG_CACHE_HOME } = process.env;
  return WEFT_TUNING || join(WEFT_CACHE || join(XDG_CACHE_HOME || join(homedir(), '.cache'), 'weft'), 'tuning');
}

/** Another process may be reading or writing the file, so it is replaced whole. */
async function replace(name: string, text: string): Promise<void> {
  const draft = join(folder(), `${name}.${randomUUID()}`);
  await mkdir(folder(), { recursive: true });
  try {
    await writeFile(draft, text);
    await rename(draft, join(folder(), name));
  } finally {
    await rm(draft, { force: true });
  }
}

const writes = new Queue();

export const records: Records = {
  load: async (name) => readFile(join(folder(), name), 'utf8'),
  save: (name, text) => writes.add(() => replace(name, text)),
};
